"""Runs in ESPHome's environment. It prints each state and log line of a device on loopback as JSON,
and calls the actions that it reads."""

import asyncio
import json
import sys

from aioesphomeapi import APIClient, APIConnectionError, LogLevel


def show(name, value):
    print(json.dumps([name, value]), flush=True)


async def main(port):
    client = APIClient("127.0.0.1", port, None)
    while True:
        try:
            await client.connect(login=True)
            break
        except APIConnectionError:
            await asyncio.sleep(0.2)
    entities, actions = await client.list_entities_services()
    names = {entity.key: entity.name for entity in entities}

    def on_state(state):
        show(
            names[state.key],
            None if state.missing_state or state.state != state.state else state.state,
        )

    client.subscribe_logs(lambda line: show("log", line.message.decode()), LogLevel.LOG_LEVEL_WARN)
    client.subscribe_states(on_state)
    await client.device_info()
    show("connected", len(names))
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, data = json.loads(line)
        await client.execute_service(next(each for each in actions if each.name == name), data)


asyncio.run(main(int(sys.argv[1])))
