"""Claims a place, and if it is on the waitlist, waits until it is served.

FIRSTCOME_URL=http://127.0.0.1:8080 FIRSTCOME_TOKEN=... python3 claim.py RESOURCE
"""

import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Json = dict[str, Any]

URL = os.environ["FIRSTCOME_URL"]
AUTHORIZATION = {"Authorization": f"Bearer {os.environ['FIRSTCOME_TOKEN']}"}


def pause_or_raise(error: Exception) -> None:
    """Only an outage, a 503 (`outcome_unknown` too) or a 429 is worth another try."""
    if isinstance(error, HTTPError) and error.code < 500 and error.code != 429:
        raise RuntimeError(json.load(error)["detail"]) from error
    print(f"trying again: {error}", flush=True)
    time.sleep(1)


def call(path: str, headers: dict[str, str], body: Json | None = None) -> Json:
    data = None if body is None else json.dumps(body).encode()
    request = Request(URL + path, data, AUTHORIZATION | headers)
    while True:
        try:
            with urlopen(request, timeout=45) as response:
                return dict(json.load(response))
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code == 409:
                return dict(json.load(error))
            pause_or_raise(error)


def claim(resource: str) -> Json:
    # One key for all tries, so that the claim counts once however often it arrives.
    answer = call(f"/v1/resources/{resource}/claims", {"Idempotency-Key": str(uuid.uuid4())}, {})
    while answer["status"] == "queued":
        print(f"queued behind about {answer['ahead']}", flush=True)
        answer = call(f"/v1/requests/{answer['request_id']}", {"Prefer": "wait=30"})
    return answer


def follow(resource: str, last_id: str) -> Iterator[Json]:
    while True:
        headers = AUTHORIZATION | {"Last-Event-ID": last_id}
        try:
            with urlopen(Request(f"{URL}/v1/resources/{resource}/stream", None, headers), timeout=45) as lines:
                for line in lines:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        message = json.loads(line[6:])
                        last_id = message.get("id", last_id)
                        yield message
        except (OSError, HTTPException) as error:
            pause_or_raise(error)


def main(resource: str) -> None:
    answer = claim(resource)
    print(answer.get("reason", answer["status"]), flush=True)
    if answer["status"] != "waitlisted":
        return
    for message in follow(resource, str(answer["seq"])):
        if message["type"] == "position":
            print(f"position {message['data']['position']}", flush=True)
        elif message["type"].startswith("claim.") and message["data"]["state"] != "waiting":
            print(message["data"]["state"])
            return


if __name__ == "__main__":
    main(sys.argv[1])
