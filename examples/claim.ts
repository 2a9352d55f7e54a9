// Claims a place, and if it is on the waitlist, waits until it is served.
//
// FIRSTCOME_URL=http://127.0.0.1:8080 FIRSTCOME_TOKEN=... node claim.ts RESOURCE    (Node 22.18 or later)

import { setTimeout as sleep } from "node:timers/promises";

interface Answer {
  status: "accepted" | "waitlisted" | "queued" | "rejected";
  reason?: string;
  request_id: string;
  ahead?: number;
  seq?: number;
}

interface Message {
  id?: string;
  type: string;
  data: { state?: string; position?: number };
}

/** Only an outage, a 503 (`outcome_unknown` too) or a 429 is worth another try. */
async function call(path: string, headers: Record<string, string>, body?: object): Promise<Response> {
  for (;;) {
    const response = await fetch(process.env.FIRSTCOME_URL + path, {
      method: body ? "POST" : "GET",
      headers: { ...headers, Authorization: `Bearer ${process.env.FIRSTCOME_TOKEN}` },
      body: JSON.stringify(body),
    }).catch(() => undefined);
    if (response && (response.ok || response.status === 409)) return response;
    if (response && response.status < 500 && response.status !== 429) throw new Error((await response.json()).detail);
    console.log(`trying again: ${response?.status ?? "no connection"}`);
    await sleep(1000);
  }
}

async function claim(resource: string): Promise<Answer> {
  // One key for all tries, so that the claim counts once however often it arrives.
  const key = { "Idempotency-Key": crypto.randomUUID() };
  let answer: Answer = await (await call(`/v1/resources/${resource}/claims`, key, {})).json();
  while (answer.status === "queued") {
    console.log(`queued behind about ${answer.ahead}`);
    answer = await (await call(`/v1/requests/${answer.request_id}`, { Prefer: "wait=30" })).json();
  }
  return answer;
}

async function* follow(resource: string, lastId: string): AsyncGenerator<Message> {
  for (;;) {
    const response = await call(`/v1/resources/${resource}/stream`, { "Last-Event-ID": lastId });
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk, unread = ""; (chunk = (await reader.read().catch(() => undefined))?.value);) {
      const lines = (unread + chunk).split("\n");
      unread = lines.pop()!;
      for (const line of lines.filter((line) => line.startsWith("data: "))) {
        const message: Message = JSON.parse(line.slice(6));
        lastId = message.id ?? lastId;
        yield message;
      }
    }
  }
}

const answer = await claim(process.argv[2]);
console.log(answer.reason ?? answer.status);
if (answer.status === "waitlisted") {
  for await (const { type, data } of follow(process.argv[2], String(answer.seq))) {
    if (type === "position") console.log(`position ${data.position}`);
    else if (type.startsWith("claim.") && data.state !== "waiting") {
      console.log(data.state);
      process.exit();
    }
  }
}
