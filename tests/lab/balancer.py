"""A TCP load balancer for API servers: `python -m tests.lab.balancer LISTEN_ADDRESS BACKENDS_FILE`."""

import asyncio
import contextlib
import http.client
import ssl
import sys
from pathlib import Path

PORT = 6443


class Balancer:
    def __init__(self, backends_file: Path) -> None:
        self.backends_file = backends_file
        self.ready: list[str] = []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname = False
        self.tls.verify_mode = ssl.CERT_NONE  # It only asks /readyz, and starts before the cluster has a CA.

    def backends(self) -> list[str]:
        return self.backends_file.read_text().split()

    def is_ready(self, backend: str) -> bool:
        try:
            with contextlib.closing(http.client.HTTPSConnection(backend, PORT, timeout=5, context=self.tls)) as server:
                server.request("GET", "/readyz")
                return server.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False

    async def watch(self) -> None:
        while True:
            backends = self.backends()
            answers = await asyncio.gather(*(asyncio.to_thread(self.is_ready, backend) for backend in backends))
            self.ready = [backend for backend, ready in zip(backends, answers, strict=True) if ready]
            await asyncio.sleep(1)

    async def forward(self, client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        for backend in self.ready or self.backends():
            try:
                reader, writer = await asyncio.wait_for(asyncio.open_connection(backend, PORT), 2)
            except OSError:
                continue
            await asyncio.gather(copy(client_reader, writer), copy(reader, client_writer))
            break
        client_writer.close()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def main(address: str, backends_file: Path) -> None:
    balancer = Balancer(backends_file)
    async with await asyncio.start_server(balancer.forward, address, PORT):
        await balancer.watch()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
