// Pages are drawn by the monitor. This keeps them current, sends their actions, and adds keys.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Before anything is painted, so that the other theme never flashes.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = theme;
}

// Following

const served = new Map(); // each part's HTML as it last came, by id
let latestLoad = 0;
let actedAt = 0;

function isInUse(part) {
  const selection = getSelection();
  const isTypedIn = (field) =>
    field === document.activeElement || field.value !== field.defaultValue;
  return (
    all("textarea, input:not([type=hidden])", part).some(isTypedIn) ||
    part.matches(":has(select:focus, form[aria-busy])") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode))
  );
}

function replacePart(part, fresh) {
  const opened = all("details[open] > summary", part).map((one) => one.textContent);
  const scrolled = all("[data-scrolls], pre", part).map((one) => [one.scrollLeft, one.scrollTop]);
  const focused = part.contains(document.activeElement) && document.activeElement;
  part.replaceWith(fresh);
  for (const summary of all("summary", fresh)) {
    if (opened.includes(summary.textContent)) summary.parentElement.open = true;
  }
  all("[data-scrolls], pre", fresh).forEach((one, at) => one.scrollTo(...(scrolled[at] ?? [0, 0])));
  if (focused) {
    const name = (one) => (one.getAttribute("href") ?? "") + one.textContent + one.form?.innerHTML;
    const twin = all("a, button, summary, [tabindex]", fresh).find((one) => name(one) === name(focused));
    twin?.focus({ preventScroll: true });
  }
}

// Fetch this page again, and put in the parts that changed.
async function load() {
  const mine = ++latestLoad;
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (mine !== latestLoad) return;
  byId("main").dataset.every = page.getElementById("main").dataset.every;
  for (const fresh of all("[data-part]", page)) {
    const part = byId(fresh.id);
    if (part && served.get(fresh.id) !== fresh.outerHTML && !isInUse(part)) {
      served.set(fresh.id, fresh.outerHTML);
      replacePart(part, fresh);
    }
  }
}

async function follow() {
  const button = byId("follow");
  const seconds = () => Number(byId("main").dataset.every);
  const show = (isOn, label) => {
    button.ariaPressed = isOn;
    button.textContent = label;
  };
  let isPaused = false;
  button.hidden = !seconds();
  button.onclick = () => {
    isPaused = !isPaused;
    show(!isPaused, isPaused ? "Paused" : "Live");
  };
  let loadedAt = Date.now();
  while (seconds()) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    // What an action brings about is worth seeing at once.
    const isDue = Date.now() - loadedAt >= 1000 * seconds() || Date.now() - actedAt < 5000;
    if (!isDue || isPaused || document.hidden) continue;
    const isUp = await load().then(() => true, () => false);
    loadedAt = Date.now();
    if (!isPaused) show(isUp, isUp ? "Live" : "Out of date");
  }
}

// A link with `data-stay` changes the selection without losing one's place on the page.
async function stay(event) {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const address = new URL(link.getAttribute("href"), location.href);
  if (address.pathname !== location.pathname) return;
  event.preventDefault();
  const isOtherSpan = address.searchParams.get("span") !== new URL(location).searchParams.get("span");
  history.pushState(null, "", address);
  getSelection().removeAllRanges();
  await load().catch(() => location.reload());
  if (link.closest("#graph") && !isOtherSpan) centreGraphs();
  if (isOtherSpan) byId("detail")?.firstElementChild.scrollIntoView({ block: "nearest" });
}

function centreGraphs() {
  for (const graph of all(".graph")) {
    const box = graph.querySelector(".selected, .blamed") ?? graph.querySelector(".box");
    const [inner, outer] = [box.getBoundingClientRect(), graph.getBoundingClientRect()];
    graph.scrollBy(
      inner.left + inner.width / 2 - outer.left - outer.width / 2,
      inner.top - outer.top - outer.height / 2,
    );
  }
}

// Actions

let toastTimer;

function toast(message, isRefusal) {
  const box = byId("toast");
  box.textContent = message;
  box.className = isRefusal ? "refusal" : "done";
  clearTimeout(toastTimer);
  if (!isRefusal) toastTimer = setTimeout(() => (box.textContent = ""), 6000);
}

function confirmed(question) {
  const dialog = byId("confirm");
  byId("question").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function send(form, button) {
  const body = JSON.stringify(Object.fromEntries(new FormData(form, button)));
  if (button.dataset.confirm && !(await confirmed(button.dataset.confirm))) return;
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(form.dataset.action, { method: "POST", headers, body });
  const answer = await response.json();
  toast(response.ok ? `Done: ${answer.message}` : `Refused: ${answer.detail}`, !response.ok);
  if (response.ok) form.reset();
}

async function act(event) {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = true;
  await send(form, event.submitter).catch(() =>
    toast("The monitor did not answer. Reload the page to see whether it was done.", true),
  );
  form.ariaBusy = null;
  actedAt = Date.now();
  await load().catch(() => {});
}

// Keys

let previousKey;

function moveBy(step) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement);
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.focus();
}

function press(event) {
  const { key, target } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  if (isCommand && key === "Enter" && target.matches("textarea[name=q]")) target.form.requestSubmit();
  if (key === "Escape") byId("toast").textContent = "";
  if (isCommand || event.altKey || target.closest("input, textarea, select, dialog")) return;
  const section = previousKey === "g" && all("[data-key]").find((one) => one.dataset.key === key);
  previousKey = key;
  if (section) section.click();
  else if (key === "j" || key === "k") moveBy(key === "j" ? 1 : -1);
  else if (key === "?") byId("keys").showModal();
  else if (key === "/" && all("[name=q]").length) {
    event.preventDefault();
    all("[name=q]")[0].focus();
  }
}

addEventListener("DOMContentLoaded", () => {
  for (const part of all("[data-part]")) served.set(part.id, part.outerHTML);
  byId("theme").onclick = switchTheme;
  byId("help").onclick = () => byId("keys").showModal();
  byId("toast").onclick = (event) => (event.target.textContent = "");
  addEventListener("click", stay);
  addEventListener("popstate", () => load().catch(() => location.reload()));
  addEventListener("submit", act);
  addEventListener("keydown", press);
  addEventListener("change", ({ target }) => {
    if (target.matches(".filters select")) target.form.requestSubmit();
  });
  // An address that is shared names only the filters that are set.
  addEventListener("formdata", ({ target, formData }) => {
    if (!target.matches(".filters")) return;
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
  follow();
});
addEventListener("load", centreGraphs);
