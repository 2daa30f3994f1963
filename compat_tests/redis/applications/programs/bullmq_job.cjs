const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");
const Redis = require("ioredis");

const address = { host: "127.0.0.1", port: Number(process.argv[2]) };
const connection =
  process.argv[3] === "cluster"
    ? new Redis.Cluster([address])
    : new Redis({ ...address, maxRetriesPerRequest: null });
const options = { connection, prefix: "{jobs}" };
const order = [];

const handlers = {
  double: (job) => job.data.n * 2,
  note: (job) => order.push(job.data.text),
  echo: (job) => job.data.text,
  sum: async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b),
  flaky: (job) => {
    if (job.attemptsMade < 2) throw new Error("not yet");
    return job.attemptsMade + 1;
  },
};

async function main() {
  const queue = new Queue("work", options);
  const events = new QueueEvents("work", { ...options, lastEventId: "0" });
  const result = (job) => job.waitUntilFinished(events, 60000);
  const doubling = (n) => ({ name: "double", data: { n }, queueName: "work" });

  const notes = [
    await queue.add("note", { text: "routine" }, { priority: 9 }),
    await queue.add("note", { text: "urgent" }, { priority: 1 }),
  ];
  new Worker("work", async (job) => handlers[job.name](job), options);
  await Promise.all(notes.map(result));

  const bulk = await queue.addBulk([...Array(10).keys()].map(doubling));
  const retry = { attempts: 3, backoff: { type: "fixed", delay: 20 } };
  const tree = { name: "sum", queueName: "work", children: [0, 1, 2].map(doubling) };
  return {
    doubled: await Promise.all(bulk.map(result)),
    order,
    attempts: await result(await queue.add("flaky", {}, retry)),
    delayed: await result(await queue.add("echo", { text: "late" }, { delay: 100 })),
    flow: await result((await new FlowProducer(options).add(tree)).job),
    counts: (({ paused, ...counts }) => counts)(
      await queue.getJobCounts("completed", "failed", "waiting"),
    ),
  };
}

main().then((outcome) => console.log(JSON.stringify(outcome)));
