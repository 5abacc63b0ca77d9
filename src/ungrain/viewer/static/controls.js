// The panel and the keyboard. Text from files reaches the page only through textContent.

import { REMOVED_GAIN, View } from "./view.js";

const $ = (id) => document.getElementById(id);
const view = new View($("picture"), (zoom) => ($("percent").textContent = `${Math.round(100 * zoom)}%`));
const chosenView = () => document.querySelector("[name=view]:checked").value;
let picture = null; // what the server says of the one on show
let colours = [];
let tops = {};
let opening = Promise.resolve();

async function ask(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("ungrain is not running any more. Start it again with: ungrain view");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

function tell(text, fault = false) {
  clearTimeout(tell.timer);
  Object.assign($("message"), { textContent: text, hidden: !text, className: fault ? "fault" : "" });
  if (!fault) tell.timer = setTimeout(() => ($("message").hidden = true), 8000);
}

const reporting = (action) => (event) => action(event).catch((error) => tell(error.message, true));

function settings() {
  const strength = $("strength").value / 100;
  const chroma = picture?.grey ? strength : $("chroma").value / 100;
  return { file: picture?.file, model: picture?.model, strength, chroma };
}

function list(listing) {
  colours = listing.colours;
  const fill = (select, names) => names.slice(select.length).forEach((name) => select.add(new Option(name, select.length)));
  fill($("file"), listing.files);
  fill($("model"), listing.models);
  $("settings").disabled = !listing.files.length;
}

// Requests go one at a time, and each takes the controls as they then stand, so a fast slider builds no queue.
function open() {
  opening = opening.then(reporting(async () => {
    const [file, model] = [$("file").value, $("model").value];
    const fresh = picture?.file !== file;
    const wanted = { file, model, plane: fresh ? 0 : Number($("plane").value) };
    if (picture && !picture.gone && Object.keys(wanted).every((key) => picture[key] === wanted[key])) return;
    Object.assign($("progress"), { hidden: false, value: 0.02 });
    try {
      picture = { ...(await ask("open", wanted, { method: "POST" })), ...wanted };
    } catch (error) {
      $("progress").hidden = true;
      if (picture) $("file").value = picture.file;
      throw error;
    }
    if (fresh) {
      Object.assign($("plane"), { max: picture.planes - 1, value: 0 });
      $("stretch").checked = picture.linear;
      tell("");
    }
    $("facts").textContent = `${picture.width} × ${picture.height}, ${picture.kind}`;
    $("plane-value").textContent = `${picture.plane + 1} of ${picture.planes}`;
    $("planes").hidden = picture.planes === 1;
    $("colour").hidden = picture.grey;
    $("empty").hidden = true;
    $("zoom").hidden = false;
    view.settings.done = 0;
    draw();
    mix();
    follow(picture);
  }));
}

async function follow(mine) {
  try {
    while (mine === picture) {
      const report = await ask(`progress/${mine.number}`, view.focus);
      if (mine !== picture) return;
      if (report.error) tell(report.error, true);
      tops = report.tops;
      drawScale();
      $("progress").value = Math.max(report.done, 0.02);
      if ((await view.refresh(report.done)) && report.done === 1 && mine === picture) return void ($("progress").hidden = true);
      await new Promise((resolve) => setTimeout(resolve, 80));
    }
  } catch (error) {
    await opening;
    mine.gone = true;
    if (mine === picture) tell(error.message, true);
  }
}

function draw() {
  if (!picture) return;
  view.show(picture, chosenView(), $("stretch").checked);
  $("divider").hidden = chosenView() !== "compare";
  drawScale();
}

function drawScale() {
  const name = chosenView();
  const reach = Math.round(128 / REMOVED_GAIN);
  const [stops, ...labels] = name === "removed"
    ? [[[0, 0, 0], [255, 255, 255]], `−${reach}`, "screen levels", `+${reach}`]
    : [colours, "0", "standard deviation, file’s units", Number(tops[name]?.toPrecision(3)) || ""];
  $("scale").hidden = name === "compare";
  $("ramp").style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;
  ["low", "unit", "high"].forEach((id, index) => ($(id).textContent = labels[index]));
}

const mix = reporting(async () => {
  const now = settings();
  for (const id of ["strength", "chroma"]) $(`${id}-value`).textContent = `${$(id).value}%`;
  if (!picture) return;
  view.mix(now.strength, now.chroma);
  const command = await ask("command", now);
  if (JSON.stringify(now) === JSON.stringify(settings())) $("command").textContent = command;
});

function divide(share) {
  view.divide(Math.min(1, Math.max(0, share)));
  $("divider").style.left = `${100 * view.split}%`;
  $("divider").ariaValueNow = Math.round(100 * view.split);
}

const take = reporting(async (files) => {
  const first = $("file").length;
  for (const file of files) {
    if (file.size > 2 ** 31) throw new Error(`${file.name} is over 2 GiB. Open it with: ungrain view FILE`);
    list(await ask("upload", { name: file.name }, { method: "PUT", body: file }));
  }
  if ($("file").length === first) return;
  $("file").value = first;
  open();
});

$("save").onclick = reporting(async () => {
  if (!picture) return;
  const label = $("save").firstChild;
  [$("save").disabled, label.textContent] = [true, "Saving…"];
  try {
    const { number, name, notes } = await ask("save", settings(), { method: "POST" });
    Object.assign(document.createElement("a"), { href: `saved/${number}`, download: name }).click();
    tell([`Saved ${name} with your downloads.`, ...notes].join("\n"));
  } finally {
    [$("save").disabled, label.textContent] = [false, "Save"];
  }
});

$("file").onchange = $("model").onchange = $("plane").oninput = open;
$("strength").oninput = $("chroma").oninput = mix;
$("views").onchange = $("stretch").onchange = draw;
$("browse").onclick = () => $("chooser").click();
$("chooser").onchange = async () => {
  await take([...$("chooser").files]);
  $("chooser").value = "";
};
$("in").onclick = () => view.map.zoomIn();
$("out").onclick = () => view.map.zoomOut();
$("fit").onclick = () => view.fit();
$("actual").onclick = () => view.actualSize();
$("message").onclick = () => tell("");

$("divider").onpointerdown = (event) => $("divider").setPointerCapture(event.pointerId);
$("divider").onpointermove = (event) => {
  if ($("divider").hasPointerCapture(event.pointerId)) divide(event.clientX / $("picture").clientWidth);
};
$("divider").onkeydown = ({ key }) => divide(view.split + ({ ArrowLeft: -0.02, ArrowRight: 0.02, Home: -1, End: 1 }[key] ?? 0));

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.querySelector("main").classList.toggle("dropping", type === "dragover");
    if (type === "drop") take([...event.dataTransfer.files]);
  });
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const buttons = { o: "browse", s: "save", t: "stretch", f: "fit", a: "actual", escape: "message" };
  const key = event.key.toLowerCase();
  if (picture || key === "o" || key === "escape") ($(buttons[key]) ?? $("views").querySelectorAll("input")[key - 1])?.click();
});

divide(0.5);
mix();
reporting(async () => {
  list(await ask("listing"));
  if ($("file").length) open();
  $("picture").focus({ focusVisible: false });
})();
