const { once } = require("node:events");
const Redis = require("ioredis");

const [name, ...ports] = process.argv.slice(2);
const redis = new Redis({
  name,
  sentinels: ports.map((port) => ({ host: "127.0.0.1", port: Number(port) })),
  maxRetriesPerRequest: null,
});
redis.on("error", () => {}); // Refused connections are expected until the failover.

async function visit(copies) {
  const visits = await redis.incr("visits");
  await redis.wait(copies, 0);
  console.log(JSON.stringify({ port: redis.stream.remotePort, visits }));
}

visit(2)
  .then(() => once(process.stdin, "data"))
  .then(() => visit(0));
