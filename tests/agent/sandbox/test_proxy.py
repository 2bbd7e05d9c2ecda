import asyncio
import socket

from agent.sandbox.gate import Gate
from agent.sandbox.proxy import Proxy


async def test_many_connections_to_one_host_share_one_look_up(site, monkeypatch):
    server, looked_up, real = site(), [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        looked_up.append(host)
        return real("127.0.0.1", *arguments, **options)

    async def loopback(port):
        (connection := socket.socket()).connect(("127.0.0.1", port))
        return connection

    async def serve(reader, writer):
        await proxy.handle((reader, writer))
        writer.close()

    async def fetch(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET http://packages.example:{server.port}/ HTTP/1.1\r\n\r\n".encode())
        page = await reader.read()
        writer.close()
        return page.endswith(b"hello")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    proxy = Proxy(Gate(["packages.example"]), {}, loopback)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        assert all(await asyncio.gather(*(fetch(listener.sockets[0].getsockname()[1]) for _ in range(4))))
    assert looked_up == ["packages.example"]
