// One topology: its slot map, its nodes and its broken links.

import { api, button, element } from "./page.js";

const SLOT_COUNT = 16384;
const COLOURS = 6;
const RATE_WINDOW_MS = 2000;
const samples = new Map();

const count = (number) => number.toLocaleString("en");
const leads = (node) => ["master", "leader", "standalone"].includes(node.role);

function operationsPerSecond(node) {
  const now = performance.now();
  const recent = (samples.get(node.name) ?? []).filter(
    (sample) => now - sample.at < RATE_WINDOW_MS && sample.total <= node.operations,
  );
  samples.set(node.name, [...recent, { at: now, total: node.operations }]);
  if (!recent.length) return 0;
  return Math.round(((node.operations - recent[0].total) * 1000) / (now - recent[0].at));
}

function colourOf(node, topology) {
  const head = topology.nodes.findIndex((other) => other.name === (node.follows || node.name));
  return node.state === "running" ? `colour-${Math.max(head, 0) % COLOURS}` : "";
}

function facts(node, topology) {
  const isZooKeeper = topology.server === "zookeeper";
  const rows = [];
  if (node.epoch !== null) rows.push(["epoch", node.epoch]);
  if (node.position !== null) {
    rows.push(isZooKeeper ? ["zxid", `0x${node.position.toString(16)}`] : ["offset", count(node.position)]);
  }
  if (node.lag !== null) rows.push(["lag", `${count(node.lag)} ${isZooKeeper ? "txns" : "bytes"}`]);
  if (node.slots.length) {
    rows.push(["slots", count(node.slots.reduce((sum, [first, last]) => sum + last - first + 1, 0))]);
  }
  if (node.entries !== null) rows.push([isZooKeeper ? "znodes" : "keys", count(node.entries)]);
  if (node.operations !== null) rows.push(["ops/s", count(operationsPerSecond(node))]);
  return element("dl", "", ...rows.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

function faultButtons(node) {
  const give = (label, action, more = {}) => {
    const made = button(label, () => api(`faults/${action}`, { nodes: [node.name], ...more }));
    made.setAttribute("aria-label", `${label} ${node.name}`);
    return made;
  };
  if (node.state === "stopped") return [give("Restart", "restart"), give("Restart empty", "restart", { wipe: true })];
  const freeze = node.state === "paused" ? give("Resume", "resume") : give("Pause", "pause");
  return [give("Kill", "kill"), freeze, give("Isolate", "partition"), give("Slow", "partition", { seconds: 0.2 })];
}

function card(node, topology) {
  const isCut = topology.links.some((link) => link.source === node.name && link.delay === null);
  const cutFromMost = topology.links.filter((link) => link.source === node.name).length * 2 >= topology.nodes.length;
  const role = node.follows ? `${node.role} of ${node.follows}` : node.role;
  const made = element(
    "article",
    `node ${node.state} ${colourOf(node, topology)} ${leads(node) ? "leads" : ""}`,
    element("h3", "", node.name, element("span", "muted", `:${node.port}`)),
    element("p", "role", node.state === "running" ? role : node.state, isCut && cutFromMost ? element("span", "tag", "cut off") : null),
    facts(node, topology),
    element("div", "buttons", ...faultButtons(node)),
  );
  made.dataset.node = node.name;
  return made;
}

function slotMap(topology) {
  // A master that is cut off still claims its slots; the higher epoch is drawn over it.
  const owners = topology.nodes.filter((node) => node.slots.length).sort((a, b) => a.epoch - b.epoch);
  if (!topology.nodes.some((node) => node.epoch !== null) || topology.server !== "redis") return null;
  const spans = owners.flatMap((node) =>
    node.slots.map(([first, last]) => {
      const span = element("span", colourOf(node, topology), `${node.name} · ${first}–${last}`);
      span.title = span.textContent;
      span.style.left = `${(first / SLOT_COUNT) * 100}%`;
      span.style.width = `${((last - first + 1) / SLOT_COUNT) * 100}%`;
      return span;
    }),
  );
  return element("div", "slots", ...spans);
}

function brokenLinks({ links }) {
  const tags = links.flatMap(({ source, target, delay }) => {
    const mutual = links.some((back) => back.source === target && back.target === source && back.delay === delay);
    if (mutual && source > target) return [];
    const effect = delay === null ? "cut" : `+${delay * 1000} ms`;
    return [element("li", "tag", `${source} ${mutual ? "↔" : "→"} ${target} ${effect}`)];
  });
  return element("ul", "links", ...tags);
}

export function topologySection(topology) {
  return element(
    "section",
    "",
    element("div", "heading", element("h2", "", topology.title), element("code", "", topology.connect)),
    slotMap(topology),
    element("div", "nodes", ...topology.nodes.map((node) => card(node, topology))),
    brokenLinks(topology),
  );
}
