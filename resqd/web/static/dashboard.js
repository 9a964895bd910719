// Keeps pages fresh and asks before drastic changes. The server writes all the markup that holds a job's text.

import { drawCharts } from "./charts.js";

const REFRESH_MS = 2000;
const dialog = document.querySelector("dialog");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let isPressing = false;
let isLeaving = false;

async function load(address) {
  const response = await fetch(address);
  if (response.redirected) location.reload(); // The login has ended.
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Nothing may move under a click, a selection, a question or the keyboard.
function isInUse() {
  const hasKeyboard = document.querySelector("[data-live] :focus-visible");
  return isPressing || isLeaving || dialog.open || hasKeyboard || !getSelection().isCollapsed;
}

async function refresh() {
  try {
    const fresh = await load(location.href);
    if (isInUse()) return;
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (!part.isEqualNode(next)) part.replaceChildren(...next.childNodes);
    }
    document.title = fresh.title;
    drawCharts();
    // A page that was waiting for Redis may need parts that the error page lacks.
    if (!fresh.querySelector("[data-refresh]")) location.reload();
  } catch {
    document.getElementById("offline").hidden = false;
  }
}

async function complete(part) {
  for (;;) {
    const whole = await load(part.dataset.load).then((page) => page.getElementById(part.id), () => null);
    while (whole && isInUse()) await sleep(100);
    if (whole) return part.replaceWith(whole);
    await sleep(REFRESH_MS);
  }
}

function send(form) {
  isLeaving = true;
  Object.assign(form.querySelector("button"), { disabled: true, textContent: "Working…" });
  form.submit();
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (!form.dataset.confirm) return send(form);
  const button = form.querySelector("button");
  const yes = dialog.querySelector("[value=yes]");
  dialog.querySelector("p").textContent = form.dataset.confirm;
  yes.textContent = button.textContent === "Cancel" ? "Cancel the job" : button.textContent;
  yes.classList.toggle("danger", button.classList.contains("danger"));
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && send(form);
  dialog.showModal();
});
addEventListener("pointerdown", () => (isPressing = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isPressing = false));
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("resize", drawCharts);

drawCharts();
document.querySelectorAll("[data-load]").forEach(complete);
while (document.querySelector("[data-refresh]")) {
  await sleep(REFRESH_MS);
  if (!document.hidden) await refresh();
}
