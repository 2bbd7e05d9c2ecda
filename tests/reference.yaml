# The words of the manual's pages of settings and limits. tests/reference.py adds the values from the code.

# By heading. Every key that the code reads must be here, or among the OTHER_SPELLINGS in reference.py.
settings:
  Models:
    intro: >-
      `providers.NAME`, `fallback_model`, `auxiliary.side_question` and `auxiliary.background_review` take the keys of
      `model`. All also take the mappings `extra_headers`, `extra_body` and `prices`. Prices are in dollars for a million
      tokens, under `input`, `output`, `cached` and `cache_write`.
    keys:
      model.provider: A known provider, one under `providers`, or `local`
      model.default: The model's name
      model.base_url: The server's address, which usually ends in `/v1`
      model.api_key: The key
      model.key_env: The variable that holds the key
      model.api_mode: The wire format, which `auto` picks by provider
      model.context_length: The window in tokens; 0 finds it out
      model.max_tokens: A cap on one reply; 0 for none
      model.reasoning_effort: How hard it thinks
      agent.small_model: Use the short prompt. On for SmolLM under `--local`
      local.context_length: Tokens for each of the local model's two slots
      local.engine: What runs the local model
      local.channel: The conda channel, or a mirror's address
  The app and its sessions:
    keys:
      agent.max_turns: Rounds of tool calls in one turn
      compression.threshold: The share of the window at which older messages are summarised
      context_file_max_chars: A longer instruction file loses its middle
      detach.idle_minutes: Then an idle detached session closes
      display.theme: A name from `/theme`. The default is light if `COLORFGBG` says so
      display.notifications: The bell and desktop notifications
  Approvals and tools:
    intro: >-
      The variable `HERMES_TUI_SANDBOX` overrules `sandbox.mechanism`. `BRAVE_SEARCH_BASE_URL` and `TAVILY_BASE_URL`
      give those services another address.
    keys:
      approvals.mode: The app's default is `sandbox`. `manual`, `smart` and `off` are Hermes Agent's names
      approvals.timeout: Seconds that the bot and the API wait for an answer
      approvals.build_remotely: Let a chat or an API caller leave plan mode for one turn, by saying "go ahead"
      command_allowlist: Starts of commands that never ask
      sandbox.mechanism: What confines commands
      sandbox.writable: More paths that they may write
      sandbox.hidden: More paths that they may not read
      sandbox.allowed_hosts: Hosts that they reach unasked
      terminal.timeout: Seconds for a command
      terminal.env_passthrough: Variables that commands get, though secret or from `.env`
      web.search_backend: By default, the first whose variable is set
  MCP servers:
    prefix: mcp_servers.NAME.
    intro: These go under `mcp_servers.NAME`, as do the mappings `env` and `headers`.
    keys:
      command: The program to start
      args: Its arguments
      cwd: Its folder
      url: The address of a server over HTTP
      type: The transport, if it cannot be found by trying
      mode: "`legacy` skips the newest handshake"
      enabled: Start it
      timeout: Seconds for a call
      connect_timeout: Seconds to start
      tools.include: Offer only these. `*` matches anything
      tools.exclude: Leave these out
      oauth.issuer: Where you registered your app
      oauth.client_id: Its id
      oauth.client_secret: Its secret, if it has one
      oauth.redirect_port: The port of its redirect address
      oauth.scope: The scopes to ask for
  Memory, skills and templates:
    keys:
      memory.user_profile_enabled: Use `USER.md`
      memory.memory_enabled: Use the other memory files
      memory.user_char_limit: Characters in `USER.md`
      memory.memory_char_limit: Characters in each other file
      memory.write_approval: Each write waits for your yes
      memory.provider: A [memory service](memory.md#add-a-memory-service)
      memory.user_id: Who you are at the service
      memory.recall_timeout: Seconds that a turn waits for it
      memory.flush_timeout: Seconds that quitting waits for it
      memory.mem0.mode: "`oss` runs mem0 on this machine"
      skills.external_dirs: More folders of skills
      skills.disabled: Names to leave out
      skills.write_approval: Each write waits for your yes
      templates.auto_seed: Pick a template for each new session
      templates.seed_chat_rooms: Also for the bot's sessions
  The review:
    keys:
      memory.nudge_interval: Your turns between reviews; 0 for never
      skills.creation_nudge_interval: Rounds of tool calls between reviews; 0 for never
      auxiliary.background_review.enabled: Review without being asked
      auxiliary.background_review.max_rounds: Requests that carry the conversation
      auxiliary.background_review.sentence_approval: Every sentence of yours that it picks waits for your yes
      auxiliary.background_review.token_budget: Uncached tokens that it may spend
      auxiliary.background_review.timeout: Seconds. Raise it for a slow model
  The runs API:
    intro: The first five are also variables, such as `API_SERVER_PORT`.
    keys:
      platforms.api_server.extra.key: The callers' key, of 16 characters or more
      platforms.api_server.extra.host: The address to listen on
      platforms.api_server.extra.port: 0 takes a free one
      platforms.api_server.extra.cors_origins: Web pages that may call it
      platforms.api_server.extra.model_name: The name in `/v1/models`
      gateway.api_server.max_concurrent_runs: Runs at once; 0 for any number
      gateway.api_server.keep_seconds: How long a finished run can be read
  Mattermost:
    prefix: mattermost.
    intro: >-
      These go under `mattermost`, or in variables such as `MATTERMOST_URL`. Lists hold ids. `channel_prompts` maps a
      channel's id to text for its system prompt.
    keys:
      url: The server's address
      token: The bot's token
      allowed_users: Who may call it and approve
      allow_all_users: Everybody may
      allowed_channels: The only channels that it hears
      reply_mode: Where it answers
      require_mention: In channels, answer only a mention
      free_response_channels: Channels that need no mention
      ambient_channels: Channels that it listens to in silence
      ambient_tokens: How much of their talk the model gets
      ambient_retention_days: Then stored posts and attachments are deleted
      trigger_webhooks: Webhooks that start a turn, as `OWNER_ID` or `OWNER_ID:TITLE`
      max_parallel: Turns at once
      catch_up_minutes: An older missed call gets no answer
      progress_seconds: Time between edits of the progress post
      show_reasoning: Post the model's reasoning
      link_previews: Make links clickable. The server then fetches them, which can leak data
      max_file_mb: For each file, in or out
      account_check_seconds: How often it checks that its account is enabled
      proxy: An HTTP proxy

# By heading. `{module:NAME}` is that constant, and `|size` or `|days` converts it from bytes or seconds.
limits:
  Messages:
    A message: "{agent.conversation:MAX_MESSAGE_CHARACTERS} characters"
    A side question: "{agent.session.side_question:MAX_QUESTION_CHARACTERS} characters"
    Attached files: "{agent.session.attachments:MAX_FILES} a message, {agent.session.attachments:MAX_FILE_BYTES|size} of text each"
    A file that you attach lines of: "{agent.session.attachments:MAX_EXCERPTED_BYTES|size}"
    An image: "{agent.tools.images:MAX_IMAGE_BYTES|size}"
    A reply: "{agent.llm.partial_reply:MAX_REPLY_CHARACTERS} characters, {agent.llm.calls:MAX_CALLS} tool calls"
    A model's silence: "{agent.llm.exchange:SILENCE_SECONDS} seconds. A local model may take any time to begin"
    A wait that a provider asks for: "{agent.llm.remote:LONGEST_WAIT} seconds"
  Tools:
    A result, as the model gets it: "{agent.tools.output:OUTPUT_LIMIT|size}"
    Saved long results: "{agent.tools.output:SPILL_SECONDS|days}, {agent.tools.output:SPILL_TOTAL_LIMIT|size} in all"
    A command's output, before it is killed: "{agent.tools.job:FLOOD_BYTES|size}"
    Background jobs: "{agent.tools.shell.terminal:MAX_BACKGROUND_JOBS}"
    Times that jobs wake the model between your messages: "{agent.extensions.jobs:MAX_WAKES}"
    Repeats of one failing call, before the turn stops: "{agent.tools.repeats:STOP_AT}"
    One read: "{agent.tools.files.read_file:MAX_LINES} lines"
    An edited file: "{agent.tools.files.text_file:MAX_EDIT_BYTES|size}"
    A search: "{agent.tools.files.searcher:MAX_RESULTS} results, {agent.tools.files.search_files:SEARCH_SECONDS} seconds"
    A web page: "{agent.tools.web.fetch:MAX_BYTES|size}, {agent.tools.web.fetch:SECONDS} seconds"
    Sub-agents: "{agent.extensions.delegation:MAX_TASKS} at once, {agent.extensions.delegation:MAX_ROUNDS} rounds each"
    MCP: "{agent.tools.mcp.specs:MAX_SERVERS} servers a file, {agent.tools.mcp.listing:MAX_TOOLS} tools a server"
    Text for a memory service: "{agent.learning.providers.link:MAX_SENT_CHARACTERS} characters sent, {agent.learning.providers.link:MAX_RECALLED_CHARACTERS} recalled"
    Hooks: "{agent.hooks.definitions:MAX_HOOKS}"
    Times that a stop hook makes a turn go on: "{agent.hooks.extension:MAX_CONTINUATIONS}"
  Checkpoints:
    A file that can be restored: "{agent.checkpoints.disk:MAX_EDIT_BYTES|size}"
    A project: "{agent.checkpoints.recorder:MAX_PATHS} files and folders, {agent.checkpoints.recorder:MAX_PROJECT_BYTES|size}"
    Kept for: "{agent.checkpoints.shadow:KEPT_SECONDS|days}"
    A project's store, before its older half goes: "{agent.checkpoints.shadow:MAX_STORE_BYTES|size}"
  Your files:
    A settings or memory file: "{agent.common.files:MAX_TEXT_BYTES|size}"
    Depth of imports in instructions: "{agent.context.instructions:MAX_HOPS}"
    A skill's description: "{agent.learning.skills:MAX_DESCRIPTION} characters"
    A `SKILL.md` that the agent writes: "{agent.learning.skill_edits:MAX_SKILL_CHARACTERS} characters"
    An imported skill: "{agent.importing.files:MAX_SKILL_BYTES|size}"
    The list of skills in the prompt: "{agent.learning.skills:INDEX_CHARACTERS} characters"
    A template file: "{agent.templates.library:MAX_FILE_BYTES|size}, {agent.templates.template:MAX_EXAMPLES} calls"
    What a new template keeps by default: "{agent.templates.extract:DEFAULT_EXAMPLES} calls, {agent.templates.extract:DEFAULT_TOKENS} tokens"
  Other front ends:
    A request to the runs API: "{hermes_tui.gateways.runs_api.guards:MAX_BODY_BYTES|size}"
    A message from an editor: "{hermes_tui.gateways.acp.stdio:MAX_LINE_BYTES|size}"
    Chat turns that wait: "{hermes_tui.gateways.mattermost.dispatcher:MAX_WAITING}"
    Files in a chat answer: "{hermes_tui.gateways.mattermost.attachments:MAX_FILES_OUT}"
