"""asyncio_service.py MODEL PORT: answers each line of JSON, an object of inputs, with a line of outputs or an error."""

import asyncio
import json
import sys

import proa


async def main(model_path: str, port: str) -> None:
    model = proa.load(model_path)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            try:
                outputs = await model.run_async(json.loads(line), timeout=5)
                answer = {name: array.tolist() for name, array in outputs.items()}
            except (proa.Error, ValueError) as error:
                answer = {"error": str(error)}
            writer.write(json.dumps(answer).encode() + b"\n")
            await writer.drain()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", int(port), limit=1 << 24) as server:
        print("listening on port", server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
