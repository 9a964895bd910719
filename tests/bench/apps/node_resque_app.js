const { Queue, Worker } = require("node-resque");

const POLL_MS = 100; // it polls, by default every 5 s

exports.work = async (connection, concurrency, body, log) => {
  const jobs = { work: { perform: async (argument) => body(argument) } };
  // Workers that share one connection have their commands read and answered together.
  const shared = new Queue({ connection });
  await shared.connect();
  const options = { connection: { redis: shared.connection.redis }, queues: ["default"], timeout: POLL_MS };
  shared.connection.redis.setMaxListeners(0);
  for (let n = 0; n < concurrency; n++) {
    const worker = new Worker({ ...options, name: `bench:${process.pid}-${n}` }, jobs);
    if (log) worker.on("success", (queue, job) => log({ event: "done", name: job.class, queue }));
    worker.connect().then(() => worker.start());
  }
};

exports.connect = async (connection) => {
  const queue = new Queue({ connection });
  await queue.connect();
  const enqueue = (argument) => queue.enqueue("default", "work", [argument]);
  return { enqueue, enqueueMany: (all) => Promise.all(all.map(enqueue)) };
};
