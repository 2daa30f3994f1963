// The znode browser, sessions and lock queues.

import { api, button, element, show } from "./page.js";

let currentPath = "/";

const muted = (text) => element("p", "muted", text);

function link(label, path) {
  const made = button(label, () => ((currentPath = path), refreshZnode()), "link");
  made.dataset.path = path;
  return made;
}

function breadcrumbs() {
  const parts = currentPath.split("/").filter(Boolean);
  const steps = parts.map((part, index) => link(part, `/${parts.slice(0, index + 1).join("/")}`));
  return element("nav", "crumbs", link("/", "/"), ...steps);
}

function describe(znode) {
  const owner = znode.owner ? `, ephemeral of ${znode.owner}` : "";
  const hidden = znode.child_count - znode.children.length;
  const prefix = znode.path === "/" ? "" : znode.path;
  return [
    muted(`${znode.size} bytes, version ${znode.version}${owner}`),
    element("pre", "", znode.data),
    element("ul", "", ...znode.children.map((name) => element("li", "", link(name, `${prefix}/${name}`)))),
    muted(hidden ? `and ${hidden} more` : ""),
  ];
}

async function refreshZnode() {
  const path = currentPath;
  const view = await api(`znode?path=${encodeURIComponent(path)}`).then(describe, (error) => [muted(error.message)]);
  if (path === currentPath) show(document.getElementById("znode"), [breadcrumbs(), ...view]);
}

function sessionRow({ id, timeout_ms, ephemerals }) {
  const expire = button("Expire", () => api(`sessions/${id}/expire`, {}));
  expire.setAttribute("aria-label", `Expire ${id}`);
  const detail = element("span", "muted", `${timeout_ms / 1000} s, ${ephemerals} ephemeral`);
  return element("div", "session", element("code", "", id), detail, expire);
}

function queue({ path, waiters }) {
  const places = waiters.map(({ name, session }, index) => {
    const place = element("li", "", element("code", "", session), index ? " waits" : " holds");
    place.title = name;
    return place;
  });
  return element("div", "queue", link(path, path), element("ol", "", ...places));
}

async function refreshSessions() {
  const { sessions, queues, problem } = await api("sessions").catch((error) => ({ problem: error.message }));
  const fill = (id, rows) => show(document.getElementById(id), rows?.length ? rows : [muted(problem ?? "None")]);
  fill("sessions", sessions?.map(sessionRow));
  fill("queues", queues?.map(queue));
}

export const refreshZooKeeperData = () => Promise.all([refreshZnode(), refreshSessions()]);
