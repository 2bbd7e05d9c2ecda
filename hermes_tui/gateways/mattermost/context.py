"""What the parts of one running bot share."""

import asyncio
from dataclasses import dataclass

from agent.options import Options
from agent.rooms.archive import Archive
from agent.runtime import Runtime
from hermes_tui.gateways.mattermost.client import Client
from hermes_tui.gateways.mattermost.directory import Directory
from hermes_tui.gateways.mattermost.ledger import Ledger
from hermes_tui.gateways.mattermost.settings import BotSettings


@dataclass(frozen=True)
class Context:
    settings: BotSettings
    runtime: Runtime
    options: Options  # for every chat's conversation
    client: Client
    directory: Directory
    ledger: Ledger
    archive: Archive
    user_id: str
    username: str
    post_limit: int
    turn_slots: asyncio.Semaphore
