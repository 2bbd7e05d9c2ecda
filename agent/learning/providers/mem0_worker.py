"""The child process of `mem0_local`. Reads `[number, method, arguments]` lines and writes `[number, reply]` lines."""

import json
import os
import sys
import threading
import traceback
from typing import Any


class Worker:
    def __init__(self) -> None:
        # Whatever the library prints goes to the log, not into the replies.
        self._replies = os.dup(1)
        os.dup2(2, 1)
        self._writing = threading.Lock()
        self._memory: Any = None

    def serve(self) -> None:
        for line in sys.stdin:
            # A thread each, so that a search does not wait while the model digests the turn before it.
            threading.Thread(target=self._answer, args=json.loads(line), daemon=True).start()
        with self._writing:
            os._exit(0)  # every write is committed already, and nobody waits for a call that is still running

    def _answer(self, number: int, method: str, arguments: dict[str, Any]) -> None:
        try:
            reply = self._open(arguments) if method == "open" else getattr(self._memory, method)(**arguments)
        except Exception as error:  # noqa: BLE001 - the library and its back ends raise anything; the user is told
            traceback.print_exc()
            reply = {"error": str(error) or type(error).__name__}
            if "already accessed by another instance" in str(error):
                reply = {"error": "Another hermes-tui has mem0's store open. Close it, or use a Qdrant server."}
        with self._writing, open(self._replies, "w", encoding="ascii", closefd=False) as replies:
            print(json.dumps([number, reply], default=str), file=replies)

    def _open(self, config: dict[str, Any]) -> dict[str, Any]:
        from mem0 import Memory
        from mem0.utils.factory import EmbedderFactory

        store = config["vector_store"]
        if store["provider"] == "qdrant" and "embedding_model_dims" not in store["config"]:
            embedder = EmbedderFactory.create(config["embedder"]["provider"], config["embedder"]["config"], None)
            store["config"]["embedding_model_dims"] = len(embedder.embed("size", "search"))
        self._memory = Memory.from_config(config)
        return {}


if __name__ == "__main__":
    Worker().serve()
