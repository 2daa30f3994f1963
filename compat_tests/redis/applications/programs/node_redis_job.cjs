const { createClient } = require("redis");

const LIBRARY = `#!lua name=greetings
redis.register_function('greet', function(keys, args) return 'hello ' .. args[1] end)`;

async function main() {
  const url = `redis://127.0.0.1:${process.argv[2]}`;
  const client = await createClient({ url, RESP: Number(process.argv[3]) }).connect();
  const other = await client.duplicate().connect();

  await client.xGroupCreate("orders", "packers", "$", { MKSTREAM: true });
  for (const item of ["tea", "jam"]) await client.xAdd("orders", "*", { item });
  const entries = await client.xRange("orders", "-", "+");
  await client.sendCommand("XREADGROUP GROUP packers ada BLOCK 0 STREAMS orders >".split(" "));
  await client.xAck("orders", "packers", entries.map((entry) => entry.id));

  await client.zAdd("scores", [{ value: "bob", score: 1 }, { value: "ada", score: 2.5 }]);
  await client.watch("balance");
  await other.set("balance", "5");
  const conflict = await client.multi().set("balance", "9").exec().catch((error) => error);
  await client.functionLoad(LIBRARY, { REPLACE: true });

  return {
    orders: entries.map((entry) => entry.message),
    pending: (await client.xPending("orders", "packers")).pending,
    ranking: await client.zRangeWithScores("scores", 0, -1, { REV: true }),
    conflict: conflict.constructor.name,
    greeting: await client.fCall("greet", { arguments: ["ada"] }),
  };
}

main().then((outcome) => console.log(JSON.stringify(outcome)));
