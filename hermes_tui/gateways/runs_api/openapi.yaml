openapi: 3.1.0
info:
  title: hermes-tui runs API
  description: |
    Start agent runs, follow their events, and steer, question, approve or stop them.

    A request with an `Origin` that is not among `cors_origins` gets 403 and `origin_not_allowed`.
    A run that nobody reads goes on to its end. Stopping the server ends each run with `run.cancelled`.
    The model's own questions (`clarify`) return at once, unanswered.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8642
security:
  - key: []

paths:
  /v1/runs:
    post:
      operationId: startRun
      summary: Start a run
      parameters:
        - name: Idempotency-Key
          in: header
          description: >-
            A retry with the same key and body gets the first run again. A key lasts as long as its run can be read,
            and not across a restart.
          schema: {$ref: "#/components/schemas/Name"}
        - name: X-Hermes-Session-Key
          in: header
          description: Whose outside memory the run uses. It is echoed.
          schema: {$ref: "#/components/schemas/Name"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [input]
              properties:
                input:
                  description: The prompt, or messages of which the last is the prompt.
                  anyOf:
                    - {type: string, minLength: 1}
                    - {type: array, minItems: 1, maxItems: 10000, items: {$ref: "#/components/schemas/Message"}}
                instructions:
                  type: [string, "null"]
                  description: More system text. A session's system prompt never changes, so later ones ride on the message.
                session_id:
                  $ref: "#/components/schemas/Name"
                  description: >-
                    A session to continue or create; by default, the run's id. Runs on one session take turns. If another
                    process holds it, the run waits 30 s and then fails.
                previous_response_id: {$ref: "#/components/schemas/Name", description: A run whose session to continue.}
                model: {$ref: "#/components/schemas/Name", description: "NAME or PROVIDER:NAME."}
                conversation_history:
                  description: >-
                    Messages to go on from. They change nothing if they only retell the stored session. Otherwise the
                    model gets them in its place, and the older messages stay stored.
                  type: [array, "null"]
                  maxItems: 10000
                  items: {$ref: "#/components/schemas/Message", required: [role]}
      responses:
        "202":
          description: The run is admitted.
          headers:
            Idempotency-Replayed: {description: Set when an earlier request started it., schema: {const: "true"}}
          content:
            application/json:
              schema:
                type: object
                required: [run_id, status]
                additionalProperties: false
                properties:
                  run_id: {$ref: "#/components/schemas/RunId"}
                  status: {const: started}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "409": {$ref: "#/components/responses/Conflict", description: "`idempotency_key_conflict`"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TryLater", description: "`rate_limit_exceeded`: too many runs at once."}
        "503": {$ref: "#/components/responses/TryLater", description: "`gateway_draining`: the server is stopping."}

  /v1/runs/{run_id}:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    get:
      operationId: getRun
      summary: A run's status
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}

  /v1/runs/{run_id}/events:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    get:
      operationId: followRun
      summary: A run's events, from the start or after Last-Event-ID
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: >-
            Frames of an `id:` line, counting from 1, and a `data:` line. The schema is that of each `data:`. Every reader
            gets every event. The comment `: keepalive` comes after 30 idle seconds, and `: stream closed` at the end.
            httpx-sse reports those as events with empty data, so skip them. A reader that takes nothing for 300 s is
            dropped, and can resume.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
        "204": {description: Last-Event-ID names the run's final event.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}

  /v1/runs/{run_id}/stop:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    post:
      operationId: stopRun
      summary: Stop a run
      responses:
        "200":
          description: "`run.cancelled` follows."
          content:
            application/json:
              schema:
                type: object
                required: [run_id, status]
                additionalProperties: false
                properties:
                  run_id: {$ref: "#/components/schemas/RunId"}
                  status: {const: stopping}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound", description: "The run is unknown, or has ended."}

  /v1/runs/{run_id}/approval:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    post:
      operationId: answerApproval
      summary: Answer the pending request for approval
      description: "`session` also holds for the session's later runs, until `keep_seconds` pass without one."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [choice]
              properties:
                choice: {enum: [once, session, always, deny, approve, approved, allow]}
                request_id: {type: string, description: Answer only if this is the pending request.}
                reason: {type: string, description: "With `deny`: why, or what to do instead. The model is told."}
                all: {type: boolean, description: "Has no effect, since one request is pending at a time."}
                resolve_all: {type: boolean, description: The same as `all`.}
      responses:
        "200":
          description: The request is answered.
          content:
            application/json:
              schema:
                type: object
                required: [object, run_id, choice, resolved]
                additionalProperties: false
                properties:
                  object: {const: hermes.run.approval_response}
                  run_id: {$ref: "#/components/schemas/RunId"}
                  choice: {$ref: "#/components/schemas/Choice"}
                  resolved: {type: integer}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict", description: "`approval_not_active`, `approval_not_pending`"}
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/runs/{run_id}/steer:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    post:
      operationId: steerRun
      summary: Add a message that the model reads at its next step
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              anyOf: [{required: [input]}, {required: [message]}, {required: [text]}]
              properties: {input: {type: string}, message: {type: string}, text: {type: string}}
      responses:
        "200":
          description: The message is accepted.
          content:
            application/json:
              schema:
                type: object
                required: [object, run_id, accepted]
                additionalProperties: false
                properties:
                  object: {const: hermes.run.steer}
                  run_id: {$ref: "#/components/schemas/RunId"}
                  accepted: {const: true}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict", description: "`run_not_accepting_steer`"}
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/runs/{run_id}/btw:
    parameters: [{$ref: "#/components/parameters/RunId"}]
    post:
      operationId: askSideQuestion
      summary: Ask about a run while it goes on; nothing is stored and no tool runs
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [question], properties: {question: {type: string, maxLength: 100000}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [answer, usage]
                additionalProperties: false
                properties:
                  answer: {type: string}
                  usage: {$ref: "#/components/schemas/Usage"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict", description: "`run_not_active`, `side_question_busy`"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "502":
          description: "`model_error`: the model failed. The run is not affected."
          content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  /health:
    get: &health
      operationId: health
      summary: Whether the server is up
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema: {type: object, required: [status, platform, version], properties: {status: {const: ok}}}
  /v1/health:
    get: {<<: *health, operationId: healthV1}

  /v1/models:
    get:
      operationId: listModels
      summary: The name that stands for the configured model
      responses:
        "200":
          description: A list in OpenAI's form.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {type: object, required: [id, object]}}}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /v1/capabilities:
    get:
      operationId: capabilities
      summary: The features and routes on offer
      responses:
        "200":
          description: Flags in Hermes Agent's form.
          content: {application/json: {schema: {type: object, required: [object, model, auth, features, endpoints]}}}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /openapi.json:
    get:
      operationId: description
      summary: This description
      responses:
        "200":
          description: OpenAPI 3.1.
          content: {application/json: {schema: {type: object, required: [openapi, paths]}}}
        "401": {$ref: "#/components/responses/Unauthorized"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: API_SERVER_KEY}
  parameters:
    RunId: {name: run_id, in: path, required: true, schema: {$ref: "#/components/schemas/RunId"}}
  responses:
    BadRequest: {description: "A field or header is wrong; `param` names it.", content: *error}
    Unauthorized: {description: "`invalid_api_key`", content: *error}
    NotFound: {description: "`run_not_found`", content: *error}
    Conflict: {description: The run's state does not allow this., content: *error}
    TooLarge: {description: "`body_too_large`: over 10,000,000 bytes.", content: *error}
    TryLater:
      description: Try again later.
      headers: {Retry-After: {description: Seconds., schema: {type: integer}}}
      content: *error
  schemas:
    RunId: {type: string, pattern: "^run_[0-9a-f]{32}$"}
    Name: {type: [string, "null"], maxLength: 256}
    Choice: {enum: [once, session, always, deny]}
    Message:
      type: object
      required: [content]
      properties:
        role: {enum: [user, assistant, tool, system, developer]}
        content:
          description: Text, or OpenAI-style parts of text and of images with `data:` URLs.
          type: [string, array, "null"]
          items: {type: object, required: [type]}
    Usage:
      type: object
      required: [input_tokens, output_tokens, total_tokens]
      additionalProperties: false
      properties:
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        total_tokens: {type: integer}
        cache_read_tokens: {type: integer}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [message, type, code]
          additionalProperties: false
          properties:
            message: {type: string}
            type: {enum: [invalid_request_error, rate_limit_error, server_error]}
            param: {type: [string, "null"]}
            code: {type: [string, "null"]}
    Run:
      type: object
      required: [object, run_id, status, created_at, updated_at, session_id, model]
      additionalProperties: false
      properties:
        object: {const: hermes.run}
        run_id: {$ref: "#/components/schemas/RunId"}
        status: {enum: [queued, running, waiting_for_approval, stopping, completed, failed, cancelled]}
        created_at: {type: number}
        updated_at: {type: number}
        session_id: {type: string}
        model: {type: string}
        last_event: {type: string}
        output: {type: string}
        usage: {$ref: "#/components/schemas/Usage"}
        error: {type: string}
        approval: {$ref: "#/components/schemas/Event", description: The pending `approval.request`.}
        learned: {type: array, items: {type: string}, description: What a review saved. It may come after the end.}
    Event:
      type: object
      required: [event, run_id, timestamp]
      properties:
        run_id: {$ref: "#/components/schemas/RunId"}
        timestamp: {type: number}
        call_id: {type: string}
        parent_id: {type: string, description: The `delegate_task` call that a tool runs under.}
        request_id: {type: string}
        tool: {type: string}
        delta: {type: string}
        text: {type: string}
        preview: {type: [string, "null"]}
        usage: {$ref: "#/components/schemas/Usage"}
      oneOf:
        - {properties: {event: {const: message.delta}}, required: [delta]}
        - {properties: {event: {const: reasoning.delta}}, required: [delta]}
        - properties: {event: {const: reasoning.available}}
          required: [text]
          description: As in Hermes Agent, the first 500 characters of a finished reply.
        - {properties: {event: {const: tool.started}}, required: [tool, preview, call_id]}
        - properties: {event: {const: tool.output}}
          required: [call_id, delta]
          description: Only the first 100,000 characters of a call's live output are sent.
        - properties:
            event: {const: tool.completed}
            duration: {type: number}
            error: {type: boolean}
            outcome: {enum: [ok, failed, denied, interrupted]}
          required: [tool, call_id, duration, error, outcome, preview]
        - properties:
            event: {const: approval.request}
            command: {type: string}
            description: {type: string}
            asker: {type: string, description: Present when a sub-agent asks.}
            destructive: {const: true}
            warning: {type: string, description: "What it destroys, unless `description` says so."}
            diff: {type: [string, "null"]}
            pattern_key: {type: string}
            pattern_keys: {type: array, items: {type: string}}
            allow_permanent: {type: boolean}
            choices: {type: array, items: {$ref: "#/components/schemas/Choice"}}
          required: [request_id, call_id, tool, command, description, pattern_key, pattern_keys, allow_permanent, choices]
        - properties: {event: {const: approval.responded}, choice: {$ref: "#/components/schemas/Choice"}}
          required: [request_id, choice, resolved]
        - {properties: {event: {const: request.retrying}}, required: [attempt, attempts, delay, reason]}
        - {properties: {event: {const: todos.updated}}, required: [todos]}
        - {properties: {event: {const: usage.updated}}, required: [purpose, usage]}
        - {properties: {event: {const: compaction.started}}}
        - {properties: {event: {const: compaction.completed}}, required: [tokens_before, tokens_after]}
        - properties: {event: {const: learning.saved}}
          required: [summary]
          description: A review starts after a run's final event, so this comes at the start of the session's next run.
        - {properties: {event: {const: notice}}, required: [text, level]}
        - {properties: {event: {const: run.steered}}, required: [accepted]}
        - properties: {event: {const: run.completed}, reason: {enum: [answered, max_rounds, max_tokens]}}
          required: [output, usage, reason]
        - {properties: {event: {const: run.failed}, error: {type: string}}, required: [error]}
        - {properties: {event: {const: run.cancelled}}}
