"""Everything in `sessions.db`, which any number of processes share."""

from agent.configuration.home import Home
from agent.store.database import Database
from agent.store.search import MessageSearch
from agent.store.sessions import Sessions


class Store:
    def __init__(self, home: Home) -> None:
        self.database = Database(home)
        self.sessions = Sessions(self.database, home)
        self.search = MessageSearch(self.database)

    async def __aenter__(self) -> "Store":
        await self.database.open()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.database.close()
