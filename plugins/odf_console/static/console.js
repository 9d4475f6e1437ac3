// Every page works without this script. It keeps them live, and saves clicks.
const REFRESH_MS = 3000;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const shown = new Map(all("[data-live]").map((part) => [part.id, part.innerHTML]));
let wasSent = false;

function useBrowsersTimeZone() {
  const cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
  if (document.cookie.split("; ").includes(cookie)) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  refresh();
}

// A part is left alone while someone reads or selects in it. Otherwise the focus stays on its like.
function replace(part, html) {
  const selection = getSelection();
  if (part.querySelector("details[open]") || (!selection.isCollapsed && selection.containsNode(part, true))) return;
  const identity = (control) => control.getAttribute("href") ?? control.form?.getAttribute("action");
  const focused = part !== document.activeElement && part.contains(document.activeElement) && identity(document.activeElement);
  part.innerHTML = html;
  shown.set(part.id, html);
  if (focused) all("a, button", part).find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  if (document.hidden || !document.querySelector("main > [data-live]:not(#jobs), #jobs progress")) return;
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(document.body.dataset.address, { headers: { "X-Refresh": document.body.dataset.ticket }, signal: AbortSignal.timeout(15000) });
    const ended = response.redirected && new URL(response.url).pathname === "/sign-in";
    document.getElementById("ended").hidden = !ended;
    if (ended) return;
    if (response.redirected) return location.replace(document.body.dataset.address);
    offline.hidden = response.ok;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of all("[data-live]")) {
      const html = fresh.getElementById(part.id)?.innerHTML;
      if (response.ok && html !== undefined && html !== shown.get(part.id)) replace(part, html);
    }
  } catch {
    offline.hidden = false;
  }
}

async function keepLive(pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  await refresh();
  keepLive(REFRESH_MS);
}

function countSelection(form, changed) {
  const boxes = all("[name=id]", form);
  if (changed?.matches("[data-all]")) boxes.forEach((box) => (box.checked = changed.checked));
  const chosen = boxes.filter((box) => box.checked).length;
  all("button", form).forEach((button) => (button.disabled = !chosen));
  all("[data-chosen]", form).forEach((label) => (label.textContent = `${chosen} selected`));
}

// A form that was refused, or sent after the session had ended, gets back what was typed into it.
function typeAgain({ action, typed }) {
  const form = all("main form").find((one) => decodeURIComponent(one.getAttribute("action")) === action);
  const sent = new URLSearchParams(JSON.parse(typed));
  if (!form || ![...sent].length) return;
  const left = new Map([...sent.keys()].map((name) => [name, sent.getAll(name)]));
  for (const control of all("[name]:is(input, select, textarea):not([type=hidden], [type=password])", form)) {
    const values = left.get(control.name) ?? [];
    if (control.matches("[type=checkbox], [type=radio]")) control.checked = values.includes(control.value);
    else if (values.length) control.value = values.shift();
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-selection]")) countSelection(target.form, target);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.ask;
  if (question && !confirm(question)) event.preventDefault();
  else wasSent ||= event.target.method === "post";
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-another]")) return;
  const last = all(".pair").at(-1);
  const added = last.cloneNode(true);
  all("input", added).forEach((input) => (input.value = ""));
  last.after(added);
  added.querySelector("input").focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});

document.addEventListener("visibilitychange", refresh);
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && wasSent) location.replace(document.body.dataset.address); // its forms' ticket is spent
  all("[data-selection]").forEach((form) => countSelection(form));
});
for (const canvas of all("#diagram")) {
  const current = canvas.querySelector(".box.here") ?? canvas.querySelector(".box.is-failed, .box.task.is-waiting");
  if (current) canvas.scrollLeft = current.getBoundingClientRect().left - canvas.clientWidth / 2;
}
all("#refusal").forEach((banner) => typeAgain(banner.dataset));
useBrowsersTimeZone();
keepLive(700); // soon, since a page often follows an action whose result is about to come
