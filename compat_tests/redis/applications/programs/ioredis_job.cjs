const { once } = require("node:events");
const Redis = require("ioredis");

async function main() {
  const redis = new Redis(Number(process.argv[2]), "127.0.0.1");
  const [listener, consumer] = [redis.duplicate(), redis.duplicate()];

  const pipeline = redis.pipeline();
  for (let n = 0; n < 500; n++) pipeline.set(`user:${n}`, n);
  await pipeline.exec();
  const scanned = new Set();
  for await (const keys of redis.scanStream({ match: "user:*", count: 40 })) {
    keys.forEach((key) => scanned.add(key));
  }

  redis.defineCommand("allow", {
    numberOfKeys: 1,
    lua: "return redis.call('INCR', KEYS[1]) <= tonumber(ARGV[1]) and 1 or 0",
  });
  const limited = [await redis.allow("rate", 2), await redis.allow("rate", 2)];
  await redis.script("FLUSH"); // The client must notice, and send the script again.
  limited.push(await redis.allow("rate", 2));

  await listener.psubscribe("news.*");
  const heard = once(listener, "pmessage");
  await redis.publish("news.today", "hello");
  const popped = consumer.blpop("jobs", 30);
  await redis.rpush("jobs", "first");

  return {
    scanned: scanned.size,
    transaction: await redis.multi().incr("hits").hset("page", { title: "home" }).exec(),
    limited,
    message: (await heard).slice(1),
    popped: await popped,
  };
}

main().then((outcome) => console.log(JSON.stringify(outcome)));
