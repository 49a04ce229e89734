"""As typescript_client.mjs, with the `mcp` package of this interpreter."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from contextlib import AsyncExitStack

import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


def stdio(command):
    parameters = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    return stdio_client(parameters, errlog=subprocess.DEVNULL)


TRANSPORTS = {"streamable_http": streamable_http_client, "http_sse": sse_client, "stdio": stdio}


async def connect(stack, channel):
    if hasattr(mcp, "Client"):
        return await stack.enter_async_context(mcp.Client(channel))
    reading, writing, *_ = await stack.enter_async_context(channel)
    session = await stack.enter_async_context(mcp.ClientSession(reading, writing))
    await session.initialize()
    return session


async def attempt(transport, target, deadline):
    experience = {"failed": "connect"}
    timer = asyncio.timeout(deadline)
    try:
        async with timer, AsyncExitStack() as stack:
            client = await connect(stack, TRANSPORTS[transport](target))
            experience = {"failed": "list"}
            experience = {"tools": len((await client.list_tools()).tools)}
    except (Exception, BaseExceptionGroup, asyncio.CancelledError) as error:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if "failed" in experience:
            experience |= {"error": " ".join(repr(error).split())[:200], "hung": timer.expired()}
    return experience


async def main(targets, deadline, lanes):
    attempts = []

    async def lane():
        while len(attempts) < len(targets):
            attempts.append(asyncio.create_task(attempt(*targets[len(attempts)], deadline)))
            await asyncio.wait(attempts[-1:], timeout=1)

    await asyncio.gather(*(lane() for _ in range(lanes)))
    print(json.dumps(await asyncio.gather(*attempts)))


logging.disable(logging.CRITICAL)
asyncio.run(main(**json.load(sys.stdin)))
