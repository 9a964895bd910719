const { Queue, Worker } = require("bullmq");

exports.work = (connection, concurrency, body, log) => {
  const worker = new Worker("default", async (job) => body(job.data), { connection, concurrency });
  if (log) worker.on("completed", ({ name, id }) => log({ event: "done", name, id }));
};

exports.connect = async (connection) => {
  // Like the others, it keeps no finished jobs.
  const queue = new Queue("default", { connection, defaultJobOptions: { removeOnComplete: true } });
  await queue.waitUntilReady();
  return {
    enqueue: (data) => queue.add("work", data),
    enqueueMany: (all, priority) => queue.addBulk(all.map((data) => ({ name: "work", data, opts: { priority } }))),
  };
};
