"""Starting the bot, and keeping its parts running until it is cancelled."""

import asyncio
import json
import logging
from dataclasses import replace
from functools import partial

from agent.errors import UserError
from agent.messages import Json
from agent.options import Options
from agent.rooms.archive import Archive
from agent.runtime import Runtime
from agent.store.locks import lock_file
from hermes_tui.gateways.mattermost.attachments import remove_expired
from hermes_tui.gateways.mattermost.client import Client, sign_in
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.directory import Directory
from hermes_tui.gateways.mattermost.dispatcher import Dispatcher
from hermes_tui.gateways.mattermost.intake import Intake
from hermes_tui.gateways.mattermost.ledger import Ledger
from hermes_tui.gateways.mattermost.settings import BotSettings
from hermes_tui.gateways.mattermost.transport import ApiError, Transport
from hermes_tui.gateways.mattermost.websocket import EventStream

TIDY_SECONDS = 3600
log = logging.getLogger(__name__)


async def serve(runtime: Runtime, settings: BotSettings, options: Options) -> None:
    home = runtime.settings.home
    try:
        lock = await asyncio.to_thread(lock_file, home.locks / "mattermost.lock", wait=False)
    except BlockingIOError:
        raise UserError(f"A bot is already running in {home.path}. Stop it, or set another HERMES_TUI_HOME.") from None
    with lock:
        transport = Transport(settings)
        async with transport.session:
            me = await sign_in(client := Client(transport), settings.url)
            await _run(await _prepare(runtime, settings, options, client, me), transport, me)


async def _prepare(runtime: Runtime, settings: BotSettings, options: Options, client: Client, me: Json) -> Context:
    runtime.settings.require_endpoint()
    for warning in settings.warnings():
        log.warning("%s", warning)
    try:
        channels = await client.channels()
    except ApiError as error:
        raise UserError(f"Cannot list the bot's channels: {error}. Check that its account may read them.") from error
    if not channels:
        log.warning("The bot is in no channel yet. Invite it to the team, then add it with /invite.")
    listened = settings.rooms.ambient_channels | settings.free_response_channels
    for channel in sorted(listened - {channel["id"] for channel in channels}):
        log.warning("The bot is not in channel %s, so it hears nothing there. Add it with /invite.", channel)
    ledger = Ledger(runtime.store.database)
    await ledger.load(max([me.get("create_at") or 0, *(channel.get("last_post_at") or 0 for channel in channels)]))
    options = replace(
        options,
        source="mattermost",
        can_answer_questions=False,
        approval_timeout=runtime.settings.approval_timeout,
    )
    if options.tools:  # a wrong name is for the operator to hear of now, not for a channel later
        await (await runtime.start(replace(options, tools=tuple({*options.tools} - {"channel_search"})))).close()
    return Context(
        settings=settings,
        runtime=runtime,
        options=options,
        client=client,
        directory=Directory(client),
        ledger=ledger,
        archive=Archive(runtime.store.database, settings.rooms.retention_days),
        user_id=me["id"],
        username=me["username"],
        post_limit=await client.post_limit(),
        turn_slots=asyncio.Semaphore(settings.max_parallel),
    )


async def _run(bot: Context, transport: Transport, me: Json) -> None:
    dispatcher = Dispatcher(bot)
    intake = Intake(bot, dispatcher.take)
    stream = EventStream(transport, partial(_on_event, bot, intake, dispatcher), partial(_on_gap, intake, dispatcher))
    try:
        await dispatcher.resume()
        async with asyncio.TaskGroup() as parts:
            parts.create_task(stream.run())
            parts.create_task(stream.watch_account(bot.client, me, bot.settings.account_check_seconds))
            parts.create_task(intake.run())
            parts.create_task(dispatcher.deliveries.run())
            parts.create_task(_keep_tidy(bot))
            await intake.caught_up.wait()
            log.info("Connected to %s as @%s, working in %s.", bot.settings.url, bot.username, bot.options.cwd)
    finally:
        await dispatcher.close()


def _on_event(bot: Context, intake: Intake, dispatcher: Dispatcher, event: str, data: Json) -> None:
    try:
        if event in ("posted", "post_edited", "post_deleted"):
            intake.note_post(event, data)
        elif event == "user_updated":
            bot.directory.forget_people()
        elif event == "reaction_added":
            reaction = json.loads(data["reaction"])
            for chat in dispatcher.chats:
                if chat.approvals.is_asking_in(reaction["post_id"]):
                    dispatcher.spawn(chat.approvals.answer_by_reaction(reaction))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        log.warning("Skipped a malformed %s event: %r", event, error)


def _on_gap(intake: Intake, dispatcher: Dispatcher) -> None:
    intake.note_gap()
    for chat in dispatcher.chats:
        dispatcher.spawn(chat.approvals.read_reactions())


async def _keep_tidy(bot: Context) -> None:
    while True:
        try:
            await bot.archive.expire()
            await bot.ledger.prune()
            await asyncio.to_thread(remove_expired, bot)
        except (UserError, OSError) as error:
            log.error("Cannot delete what has expired: %s", error)
        await asyncio.sleep(TIDY_SECONDS)
