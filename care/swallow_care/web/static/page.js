// Keeps the pages in step with the home. Text is only ever set as text.
"use strict";

const SILENCE_MS = 3000;
const TRACE_S = 30;
const CLIP_FPS = 15;
const SILENT = {
  state: "silent",
  tone: "bad",
  title: "Not monitoring",
  text: "This page has lost touch with the monitor. Check its power and the network.",
};

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const { seat, locksAfter } = document.querySelector("header").dataset;
const locked = "locked" in document.querySelector("header").dataset;
let touchedMs = performance.now();
let heardMs = performance.now();
let latest = null;
let loggingIn = false;
if (locked) addEventListener("submit", () => (loggingIn = true));

// Screen readers announce each change, so unchanged text is left alone.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function draw() {
  const silent = performance.now() - heardMs > SILENCE_MS;
  if (!latest && !silent) return;
  const live = silent ? SILENT : latest;
  document.body.classList.toggle("silent", silent);
  // A home that does not answer cannot lock the page, so it hides itself.
  document.body.classList.toggle("abandoned", silent && performance.now() - touchedMs > 1000 * locksAfter);
  sound(silent ? ["silent"] : latest.alerts);
  const trouble = live.tone === "bad" && !byId("state") ? `${live.title}. ${live.text}` : live.problem ?? "";
  byId("down").hidden = !trouble;
  say("down", trouble);
  if (byId("state")) {
    byId("state").className = `state ${live.tone}`;
    say("state-title", live.title);
    say("state-text", live.text);
    const pauses = live.state === "paused" ? "no" : "yes";
    if (byId("pause").value !== pauses) guard();
    byId("pause").value = pauses;
    say("pause", live.state === "paused" ? "Resume" : "Pause");
    drawSeat(live);
    drawTrace(live);
  }
  if (byId("aim")) drawAim(live);
}

function drawAim(live) {
  const waiting = live.tone === "good";
  const adviceTone = live.aim_good ? "good" : "warn";
  byId("aim").className = `state ${live.advice ? adviceTone : waiting ? "" : live.tone}`;
  say("advice", live.advice ?? (waiting ? "Connecting" : live.title));
  if (!live.advice) byId("view").getContext("2d").clearRect(0, 0, 9999, 9999);
}

function seatWords(live) {
  if (live.resident) return live.standing ? `${live.resident}. ${live.standing}.` : `${live.resident}.`;
  if (live.asking && live.before) return `The view was lost for a while. Is this still ${live.before}? Press their name.`;
  return "Not confirmed. Nothing is credited to anyone.";
}

function drawSeat(live) {
  say("seat", seatWords(live));
  say("levels", live.levels ?? "");
  byId("who").classList.toggle("asking", Boolean(live.asking));
  for (const button of document.querySelectorAll(".seat")) {
    button.setAttribute("aria-pressed", button.value === String(live.resident_id));
  }
  byId("meal").hidden = !live.meal;
  byId("meal").href = `/meals/${live.meal}`;
  say("meal", live.meal_text ?? "");
}

function drawTrace(live) {
  const x = (agoS) => (720 * (1 - agoS / TRACE_S)).toFixed(1);
  const trace = live.trace ?? [];
  const steps = trace.map(([agoS, score], i) => {
    const joined = i && trace[i - 1][0] - agoS < 0.3;
    return `${joined ? "L" : "M"}${x(agoS)} ${104 - 86 * score}`;
  });
  byId("trace").setAttribute("d", steps.join(""));
  const events = live.events ?? [];
  byId("marks").setAttribute("d", events.map((event) => `M${x(event.ago_s)} 12l-7 -12h14z`).join(""));
  const lines = events.slice(0, 5).map((event) => {
    const kind = event.kind === "unknown" ? "" : `, ${event.kind}`;
    return `${event.time} ${event.type === "swallow" ? "Swallow" : "Possible swallow"}${kind}`;
  });
  if (!lines.length) lines.push(live.state === "watching" ? "None seen so far." : "The camera cannot see any just now.");
  if (byId("events").textContent !== lines.join("")) {
    byId("events").replaceChildren(...lines.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
  }
}

async function ask(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(SILENCE_MS), headers: { "X-Background": "1" } });
  if (response.status === 401 && !loggingIn) location.replace(`/login?next=${encodeURIComponent(locked ? "/" : location.pathname + location.search)}`);
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

// A refusal throws an error with `refused` set. Any other error means that it may be tried again.
async function send(fields) {
  const options = { method: "POST", body: new URLSearchParams(fields), headers: { Accept: "application/json" } };
  const response = await fetch(location.pathname, options);
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { refused: response.status < 500 });
  return answer;
}

// The parts of a page that are marked `data-follows` are fetched again, and replaced if they have changed.
const lastFetched = new Map([...document.querySelectorAll("[data-follows]")].map((part) => [part.id, part.outerHTML]));
let alertsShown = null;
let partsFetchedMs = -Infinity;

function replaceKeepingInput(part, fresh) {
  const focused = document.activeElement.id;
  const typed = [...part.querySelectorAll("input[id]:not([type=file])")].map((field) => [field.id, field.value]);
  part.replaceWith(fresh);
  for (const [id, value] of typed) if (byId(id)) byId(id).value = value;
  byId(focused)?.focus();
  if (fresh.querySelector("[data-guarded]")) guard();
}

async function followParts(alertIds) {
  if (!locked) {
    byId("alert-count").hidden = !alertIds.length;
    say("alert-count", String(alertIds.length));
  }
  if (!lastFetched.size || (alertsShown === alertIds.join() && !document.querySelector("[data-follows=always]"))) return;
  if (performance.now() - partsFetchedMs < 900) return;
  partsFetchedMs = performance.now();
  const page = new DOMParser().parseFromString(await (await ask(location.href)).text(), "text/html");
  for (const [id, html] of lastFetched) {
    const fresh = page.getElementById(id);
    if (fresh && fresh.outerHTML !== html) {
      lastFetched.set(id, fresh.outerHTML);
      replaceKeepingInput(byId(id), fresh);
    }
  }
  alertsShown = alertIds.join();
}

async function follow() {
  const view = byId("view");
  const wanted = view ? "&aim=1" : byId("state") ? "&trace=1" : "";
  for (;;) {
    try {
      latest = await (await ask(locked ? "/states.json" : `/live.json?seat=${seat}${wanted}`)).json();
      heardMs = performance.now();
      if (latest.advice) {
        const picture = await createImageBitmap(await (await ask(`/view.jpg?seat=${seat}`)).blob());
        [view.width, view.height] = [picture.width, picture.height];
        view.getContext("2d").drawImage(picture, 0, 0);
        picture.close();
      }
      draw();
      await followParts(latest.alerts);
    } catch {
      // The silence shows by itself once three seconds have passed.
    }
    await sleep(wanted ? 200 : 1000);
  }
}

async function followThroat(canvas) {
  for (;;) {
    try {
      const picture = await createImageBitmap(await (await ask(`/trace.png?seat=${seat}`)).blob());
      canvas.getContext("2d").drawImage(picture, 0, 0);
      picture.close();
    } catch {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
    }
    await sleep(500);
  }
}

async function followTimer() {
  const length = Number(byId("timer").dataset.seconds);
  for (;;) {
    try {
      const test = await (await fetch(`${location.pathname}.json`)).json(); // A running test keeps the page awake.
      if (test.over) return location.replace(location.pathname);
      const elapsed = test.elapsed_s;
      say("cue", elapsed < 0 ? "Get ready" : test.stopped ? "Stop" : "Go");
      const shown = elapsed < 0 ? Math.ceil(-elapsed) : length ? Math.ceil(length - elapsed - 0.001) : Math.floor(elapsed);
      say("timer", `${Math.max(shown, 0)} s`);
      if (byId("stop")) byId("stop").disabled = elapsed < 1;
    } catch {
      // The test goes on, and so does this once the home is back.
    }
    await sleep(200);
  }
}

function findName() {
  const wanted = byId("find").value.trim().toLowerCase();
  for (const button of document.querySelectorAll(".seat")) button.hidden = !button.textContent.toLowerCase().includes(wanted);
}

async function playClip(canvas) {
  const strip = Object.assign(new Image(), { src: canvas.dataset.strip });
  await strip.decode();
  const side = (canvas.width = canvas.height = strip.height);
  const position = Object.assign(byId("position"), { max: strip.width / side - 1 });
  const paint = () => canvas.getContext("2d").drawImage(strip, -side * position.value, 0);
  let playing = true;
  const play = (on) => say("play", (playing = on) ? "Stop" : "Play");
  byId("play").onclick = () => play(!playing);
  position.oninput = () => (play(false), paint());
  for (;;) {
    paint();
    await sleep(position.value === position.max ? 700 : 1000 / CLIP_FPS);
    if (playing) position.value = (Number(position.value) + 1) % (Number(position.max) + 1);
  }
}

follow();
setInterval(draw, 200);
if (byId("clip")) playClip(byId("clip"));
if (byId("timer")) followTimer();
if (byId("throat")) followThroat(byId("throat"));
for (const gesture of ["pointerdown", "keydown"]) addEventListener(gesture, () => (touchedMs = performance.now()));
byId("print")?.addEventListener("click", () => print());
byId("find")?.addEventListener("input", findName);
