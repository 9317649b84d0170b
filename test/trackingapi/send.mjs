// Sends archived events through a vendor's SDK, in its largest batches. Arguments: VENDOR URL DIR.
import { globSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

const [vendor, url, dir] = process.argv.slice(1);
// An SDK has no backpressure, so the script waits for it after this many events.
const maxPendingEvents = 5000;

const { Analytics } = vendor === "segment" ? await import("@segment/analytics-node") : {};
const RudderAnalytics = vendor === "rudderstack" ? (await import("@rudderstack/rudder-sdk-node")).default : null;

function createClient(writeKey) {
  if (vendor === "segment") {
    // This SDK underestimates the size of a batch, so flushAt must keep events of 1.2 KB under 500 KB.
    return new Analytics({ writeKey, host: url, flushAt: 350 });
  }
  return new RudderAnalytics(writeKey, { dataPlaneUrl: url, flushAt: 2500, gzip: false, logLevel: "error" });
}

const clients = new Map();
let pendingCount = 0;
let idle = Promise.withResolvers();

function finishEvent(error) {
  if (error) throw error;
  pendingCount--;
  if (pendingCount === 0) idle.resolve();
}

async function waitForClients() {
  if (pendingCount === 0) return;
  idle = Promise.withResolvers();
  await Promise.all([idle.promise, ...clients.values().map((client) => client.flush())]);
}

for (const path of globSync(`${dir}/**/*.json.gz`).sort()) {
  for (const line of gunzipSync(readFileSync(path)).toString().split("\n")) {
    if (line === "") continue;
    const { writeKey, type, ...call } = JSON.parse(line);
    if (type === undefined) continue; // not a tracking call
    if (!clients.has(writeKey)) clients.set(writeKey, createClient(writeKey));
    call.timestamp = new Date(call.timestamp);
    pendingCount++;
    clients.get(writeKey)[type](call, finishEvent);
    if (pendingCount >= maxPendingEvents) await waitForClients();
  }
}
await waitForClients();
process.exit(0); // an SDK's timer would delay the exit
