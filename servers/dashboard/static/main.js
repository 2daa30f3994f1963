// Polls the launcher and draws the page.

import { api, element, notify, show } from "./page.js";
import { topologySection } from "./topology.js";
import { refreshZooKeeperData } from "./znodes.js";

const STATE_INTERVAL_MS = 400;
const ZNODE_INTERVAL_MS = 1000;
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3, hour12: false };

const heal = document.getElementById("heal");
const zookeeperData = document.getElementById("zookeeper-data");
let lostContact = false;

function timelineEntry({ time, node, kind, text }) {
  const when = element("time", "muted", new Date(time * 1000).toLocaleTimeString("en-GB", CLOCK));
  const entry = element("li", "", element("div", "", when, element("b", "", kind), node), element("p", "", text));
  entry.dataset.kind = kind;
  return entry;
}

async function refreshState() {
  try {
    const { topologies, events } = await api("state");
    show(document.getElementById("topologies"), topologies.map(topologySection));
    show(document.getElementById("timeline"), events.reverse().map(timelineEntry));
    heal.disabled = !topologies.some((topology) => topology.links.length);
    zookeeperData.hidden = !topologies.some((topology) => topology.server === "zookeeper");
    if (lostContact) notify("");
    lostContact = false;
  } catch (error) {
    lostContact = true;
    notify(error instanceof TypeError ? "The launcher does not answer." : error);
  }
}

async function repeat(refresh, intervalMs) {
  await refresh();
  setTimeout(repeat, intervalMs, refresh, intervalMs);
}

heal.addEventListener("click", () => api("faults/heal", {}).catch(notify));
await repeat(refreshState, STATE_INTERVAL_MS);
repeat(() => zookeeperData.hidden || refreshZooKeeperData(), ZNODE_INTERVAL_MS);
