// A whole recording as a throat trace, with marks that are dragged, added and removed. Each change is saved at once.
"use strict";

const board = byId("marking");
const about = JSON.parse(board.dataset.about);
const steps = JSON.parse(board.dataset.steps).filter((step) => step.start_s < about.seconds);
const fixed = "fixed" in board.dataset;
const ROW_S = innerWidth < 600 ? 15 : 30;
const NEAR_S = 0.7;
const LEAD_IN_S = 1.2;
const sheets = new Map();
const rows = [];
let marks = JSON.parse(board.dataset.marks).map((timeS) => ({ timeS }));
let savedText = byId("finish").before_s.value;
let nowS = 0;
let playing = null;
let saving = Promise.resolve();

const make = (tag, className, more) => Object.assign(document.createElement(tag), { className }, more);
const clamp = (timeS) => Math.min(Math.max(timeS, 0), about.seconds - 0.05);
const percent = (seconds) => `${(100 * seconds) / ROW_S}%`;
const markNear = () => marks.filter((mark) => Math.abs(mark.timeS - nowS) <= NEAR_S).sort((a, b) => Math.abs(a.timeS - nowS) - Math.abs(b.timeS - nowS))[0];
const unmarked = (step) => step.swallow && !marks.some(({ timeS }) => timeS >= step.start_s && timeS < step.start_s + step.seconds);
const cursor = make("div", "cursor");

function place(part, timeS) {
  const row = rows[Math.floor(timeS / ROW_S)];
  if (part.parentElement !== row) row.append(part);
  part.style.left = percent(timeS % ROW_S);
}

function sheet(number) {
  if (!sheets.has(number)) {
    sheets.set(number, Object.assign(new Image(), { src: `${location.pathname}/${number}.jpg`, onload: drawVideo }));
    if (sheets.size > 4) sheets.delete(sheets.keys().next().value);
  }
  return sheets.get(number);
}

function drawVideo() {
  const { across, side } = about;
  const index = Math.round(nowS / about.picture_s);
  const number = Math.floor(index / across ** 2);
  const context = byId("video").getContext("2d");
  context.fillRect(0, 0, side, side);
  if (sheet(number).naturalWidth) {
    context.drawImage(sheet(number), -side * (index % across), -side * Math.floor((index % across ** 2) / across));
  }
  if (playing && (number + 1) * across ** 2 * about.picture_s < about.seconds) sheet(number + 1);
}

function show(timeS) {
  nowS = clamp(timeS);
  byId("time").value = nowS;
  place(cursor, nowS);
  const near = markNear();
  for (const mark of marks) mark.button.classList.toggle("near", mark === near);
  for (const step of steps) for (const part of step.parts) part.classList.toggle("unmarked", unmarked(step));
  if (!fixed) {
    byId("add-mark").disabled = Boolean(near);
    byId("remove-mark").disabled = !near;
  }
  say("moment", `${nowS.toFixed(1)} s: ${steps.findLast((step) => step.start_s <= nowS).prompt}`);
  drawVideo();
}

function stopPlaying() {
  clearInterval(playing);
  playing = null;
  say("play-pause", "Play");
}

function play(untilS, thenS) {
  stopPlaying();
  say("play-pause", "Stop");
  playing = setInterval(() => {
    if (nowS < Math.min(untilS, about.seconds - 0.1)) return show(nowS + about.picture_s);
    stopPlaying();
    show(thenS ?? nowS);
  }, 1000 * about.picture_s);
}

function save() {
  const text = marks.map((mark) => mark.timeS).sort((a, b) => a - b).join(" ");
  byId("finish").marks_s.value = text;
  saving = saving.then(async () => {
    try {
      await send({ action: "save", marks_s: text, before_s: savedText });
      byId("finish").before_s.value = savedText = text;
      say("saving", `Saved, with ${marks.length} marks.`);
      byId("saving").className = "faint";
    } catch (error) {
      say("saving", `Not saved. ${error.refused ? error.message : "This page has lost touch with the home."}`);
      byId("saving").className = "changed";
    }
  });
}

function move(mark, timeS) {
  mark.timeS = Math.round(100 * clamp(timeS)) / 100;
  mark.button.setAttribute("aria-label", `Mark at ${mark.timeS.toFixed(1)} seconds`);
  show(mark.timeS);
}

function addButton(mark) {
  const button = (mark.button = make("button", "mark", { type: "button" }));
  button.setAttribute("aria-label", `Mark at ${mark.timeS.toFixed(1)} seconds`);
  place(button, mark.timeS);
  button.onpointerdown = (down) => {
    stopPlaying();
    show(mark.timeS);
    if (fixed) return;
    const [fromS, row] = [mark.timeS, button.parentElement];
    button.setPointerCapture(down.pointerId);
    button.onpointermove = (event) => {
      if (mark.timeS === fromS && Math.abs(event.clientX - down.clientX) < 4) return; // A tap moves nothing.
      move(mark, fromS + (ROW_S * (event.clientX - down.clientX)) / row.clientWidth);
      button.style.left = percent(mark.timeS - ROW_S * rows.indexOf(row));
    };
    button.onlostpointercapture = () => {
      button.onpointermove = null;
      place(button, mark.timeS);
      if (mark.timeS !== fromS) save();
    };
  };
  button.onfocus = () => show(mark.timeS);
  button.onkeydown = (event) => {
    const stepS = { ArrowLeft: -0.1, ArrowRight: 0.1 }[event.key];
    if (!stepS || fixed) return;
    move(mark, mark.timeS + stepS);
    place(button, mark.timeS);
    button.focus();
    save();
  };
}

function drawRows() {
  for (const step of steps) step.parts = [];
  for (let startS = 0; startS < about.seconds; startS += ROW_S) {
    const row = make("div", "row");
    const strip = make("div", "strip");
    const trace = make("img", "", { src: `${location.pathname}/trace.png`, alt: "", draggable: false });
    Object.assign(trace.style, { left: percent(-startS), width: percent(about.seconds) });
    strip.append(trace);
    strip.onclick = (event) => {
      stopPlaying();
      show(startS + (ROW_S * (event.clientX - row.getBoundingClientRect().left)) / row.clientWidth);
    };
    row.append(strip);
    for (const step of steps) {
      const [fromS, toS] = [Math.max(step.start_s, startS), Math.min(step.start_s + step.seconds, startS + ROW_S, about.seconds)];
      if (fromS >= toS) continue;
      const part = make("span", step.swallow ? "prompt expected" : "prompt", { textContent: step.short });
      Object.assign(part.style, { left: percent(fromS - startS), width: percent(toS - fromS) });
      step.parts.push(part);
      row.append(part);
    }
    rows.push(row);
  }
  byId("rows").append(...rows);
}

function nextSwallow() {
  const stopsS = [...marks.map((mark) => mark.timeS), ...steps.filter(unmarked).map((step) => step.start_s)].sort((a, b) => a - b);
  const stopS = stopsS.find((timeS) => timeS > nowS + (playing ? LEAD_IN_S : 0.05)) ?? stopsS[0] ?? 0;
  const step = steps.find((one) => one.start_s === stopS && unmarked(one));
  show(step ? stopS : stopS - LEAD_IN_S);
  cursor.scrollIntoView({ block: "end", behavior: "smooth" });
  play(stopS + (step ? step.seconds : LEAD_IN_S), stopS);
}

drawRows();
marks.forEach(addButton);
show(0);
byId("time").oninput = () => (stopPlaying(), show(Number(byId("time").value)));
byId("play-pause").onclick = () => (playing ? stopPlaying() : play(Infinity));
byId("next-mark").onclick = nextSwallow;
if (!fixed) {
  byId("add-mark").onclick = () => {
    const mark = { timeS: Math.round(100 * nowS) / 100 };
    marks.push(mark);
    addButton(mark);
    show(nowS);
    save();
  };
  byId("remove-mark").onclick = () => {
    const near = markNear();
    near.button.remove();
    marks = marks.filter((mark) => mark !== near);
    show(nowS);
    save();
  };
}
addEventListener("pointerdown", () => fetch("/awake", { method: "POST" }).catch(() => {}));
