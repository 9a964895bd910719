// `node main.js APP work` runs jobs (see body.py); `node main.js APP MANNER COUNT` enqueues (see produce.py).
const fs = require("node:fs");
const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");

const { env } = process;
const tally = fs.openSync(env.BENCH_TALLY, "a");
const wait = env.BENCH_WAIT * 1000;
const agent = new http.Agent({ keepAlive: true, maxFreeSockets: Infinity });
const clock = () => Number(process.hrtime.bigint()) / 1e9;
const cpuMicroseconds = ({ user, system } = process.cpuUsage()) => user + system;

const bodies = {
  noop() {
    fs.writeSync(tally, ".");
  },
  burn() {
    const until = cpuMicroseconds() + 1000;
    while (cpuMicroseconds() < until);
    bodies.noop();
  },
  nap: () => sleep(wait).then(bodies.noop),
  fetch: () =>
    new Promise((resolve, reject) => {
      http.get(env.BENCH_HTTP_URL, { agent }, (response) => response.resume().on("end", resolve)).on("error", reject);
    }).then(bodies.noop),
  stamp(since) {
    fs.writeSync(tally, Float64Array.of(clock() - since));
  },
};

const manners = {
  async singly(client, count) {
    for (let n = 0; n < count; n++) await client.enqueue(n);
  },
  async bulk(client, count) {
    const priorities = Number(env.BENCH_PRIORITIES);
    for (let n = 0; n < count; n += 1000) {
      const numbers = Array.from({ length: Math.min(1000, count - n) }, (_, i) => n + i);
      await client.enqueueMany(numbers, priorities ? 1 + ((n / 1000) % priorities) : undefined);
    }
  },
  async trickle(client, count) {
    for (let n = 0; n < count; n++) {
      await sleep(5 + ((n * 7) % 10));
      await client.enqueue(clock());
    }
  },
};

async function main(name, manner, count) {
  const app = require(`./${name.replace("-", "_")}_app.js`);
  const { hostname: host, port } = new URL(env.BENCH_URL);
  const connection = { host, port: Number(port) };
  if (manner === "work") {
    // Neither library logs by itself, so the line for each job is ours.
    const log = env.BENCH_LOG_LEVEL === "info" && ((job) => console.log(JSON.stringify({ at: new Date(), ...job })));
    return app.work(connection, Number(env.BENCH_THREADS), bodies[env.BENCH_BODY], log);
  }
  const client = await app.connect(connection);
  const began = clock();
  await manners[manner](client, Number(count));
  console.log(clock() - began);
  process.exit();
}

main(...process.argv.slice(2));
