// Keeps the pages in step with the monitor. Text is only ever set as text.
"use strict";

const SILENCE_MS = 3000;
const TRACE_S = 30;
const CLIP_FPS = 15;
const STATES = {
  watching: ["good", "Watching", "The throat is in view."],
  obscured: ["warn", "Throat hidden", "Swallows cannot be counted until it is in view again."],
  no_subject: ["", "Nobody in the seat", "The camera is working."],
  paused: ["warn", "Paused", "Nothing is being watched."],
  starting: ["", "Starting", "Nothing is being watched yet."],
  camera_fault: ["bad", "Not monitoring", ""],
  silent: ["bad", "Not monitoring", "The monitor is not answering. Check its power and the network."],
};
const ACTIVITIES = { chewing: " Chewing.", talking: " Talking." };

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let heardMs = performance.now();
let latest = null;

// Screen readers announce each change, so unchanged text is left alone.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function draw() {
  const silent = performance.now() - heardMs > SILENCE_MS;
  if (!latest && !silent) return;
  const live = silent ? { ...latest, state: "silent", trace: [], advice: null, resident: null, resident_id: null, meal: null } : latest;
  let [tone, title, text] = STATES[live.state] ?? STATES.starting;
  if (live.state === "camera_fault") text = live.detail;
  if (live.state === "paused") text += ` It resumes by itself in ${Math.ceil(live.pause_s / 60)} minutes.`;
  if (live.state === "watching") text += ACTIVITIES[live.activity] ?? "";

  const trouble = tone === "bad" && !byId("state") ? `${title}. ${text}` : live.problem ?? "";
  byId("down").hidden = !trouble;
  say("down", trouble);
  if (byId("state")) {
    byId("state").className = `state ${tone}`;
    say("state-title", title);
    say("state-text", text);
    byId("pause").value = live.state === "paused" ? "no" : "yes";
    say("pause", live.state === "paused" ? "Resume" : "Pause");
    drawSeat(live);
    drawTrace(live);
  }
  if (byId("aim")) {
    byId("aim").className = `state ${live.advice ? (live.aim_good ? "good" : "warn") : tone === "good" ? "" : tone}`;
    say("advice", live.advice ?? (tone === "good" ? "Connecting" : title));
    if (!live.advice) byId("view").getContext("2d").clearRect(0, 0, 9999, 9999);
  }
  if (byId("timer") && !silent) drawTimer(live.trial);
}

function drawSeat(live) {
  const unverified = live.verified ? "" : " Their counts are unverified until a count check is done.";
  say("seat", live.resident ? `${live.resident}.${unverified}` : "Not confirmed. Nothing is credited to anyone.");
  for (const button of document.querySelectorAll(".seat")) {
    button.setAttribute("aria-pressed", button.value === String(live.resident_id));
  }
  byId("meal").hidden = !live.meal;
  byId("meal").href = `/meals/${live.meal}`;
}

function drawTrace(live) {
  const x = (s) => (720 * (1 + s / TRACE_S)).toFixed(1);
  const steps = live.trace.map(([s, score], i) => {
    const joined = i && s - live.trace[i - 1][0] < 0.3;
    return `${joined ? "L" : "M"}${x(s)} ${104 - 86 * score}`;
  });
  byId("trace").setAttribute("d", steps.join(""));
  const events = live.events ?? [];
  byId("marks").setAttribute("d", live.state === "silent" ? "" : events.map((e) => `M${x(-e.ago_s)} 12l-7 -12h14z`).join(""));
  const lines = events.slice(0, 5).map((event) => {
    const kind = event.kind === "unknown" ? "" : `, ${event.kind}`;
    return `${event.time} ${event.type === "swallow" ? "Swallow" : "Possible swallow"}${kind}`;
  });
  if (!lines.length) lines.push(live.state === "watching" ? "None seen so far." : "The camera cannot see any just now.");
  if (byId("events").textContent !== lines.join("")) {
    byId("events").replaceChildren(...lines.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
  }
}

let leaving = false;

function drawTimer(trial) {
  if (!trial || trial.over) {
    if (!leaving) location.replace("/tests");
    leaving = true;
    return;
  }
  const length = Number(byId("timer").dataset.seconds);
  const elapsed = trial.elapsed_s;
  say("cue", elapsed < 0 ? "Get ready" : trial.stopped ? "Stop" : "Go");
  const shown = elapsed < 0 ? Math.ceil(-elapsed) : length ? Math.ceil(length - elapsed - 0.001) : Math.floor(elapsed);
  say("timer", `${Math.max(shown, 0)} s`);
}

async function showNewAlerts(ids) {
  byId("alert-count").hidden = !ids.length;
  say("alert-count", String(ids.length));
  const shown = byId("alerts");
  if (shown && shown.dataset.ids !== ids.sort((a, b) => a - b).join()) {
    const page = new DOMParser().parseFromString(await (await ask(location.pathname)).text(), "text/html");
    const fresh = page.getElementById("alerts");
    if (fresh && fresh.dataset.ids !== shown.dataset.ids) shown.replaceWith(fresh);
  }
}

async function ask(path) {
  const limit = new AbortController();
  setTimeout(() => limit.abort(), SILENCE_MS);
  const response = await fetch(path, { signal: limit.signal });
  if (response.status === 401) location.replace("/login");
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function follow() {
  const view = byId("view");
  const everyMs = view || byId("state") || byId("timer") ? 200 : 1000;
  for (;;) {
    try {
      latest = await (await ask(view ? "/live.json?aim=1" : "/live.json")).json();
      heardMs = performance.now() - 1000 * latest.age_s;
      if (latest.advice) {
        const picture = await createImageBitmap(await (await ask("/view.jpg")).blob());
        [view.width, view.height] = [picture.width, picture.height];
        view.getContext("2d").drawImage(picture, 0, 0);
        picture.close();
      }
      draw();
      await showNewAlerts(latest.alerts);
    } catch {
      // The silence shows by itself once three seconds have passed.
    }
    await sleep(everyMs);
  }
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
