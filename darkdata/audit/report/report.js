"use strict";
// The dataset's own text reaches the page only as text nodes and attribute values.

const data = JSON.parse(document.getElementById("content").textContent);
const classById = new Map(data.classes.map((c) => [c.id, c]));
const COLOURS = {
  train: "#6ea8fe", val: "#ffc466", test: "#5fd4a8", "no split": "#939db1",
  real: "#b79cff", synthetic: "#f08fc0", boxes: "#c9d1e0",
};
const FIRST_ROWS = 20;
const PAGE = 48;

const $ = (id) => document.getElementById(id);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const percent = (share) => `${100 * share}%`;
const some = (count, one, many = `${one}s`) => (count === 1 ? one : many);
const counted = (count, ...words) => `${number(count)} ${some(count, ...words)}`;
const median = (values) => {
  const sorted = values.toSorted((a, b) => a - b), middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
};

/** How many of the values, from 0 to 1, fall into each of so many bins. */
function bin(values, bins) {
  const counts = Array(bins).fill(0);
  for (const value of values) counts[Math.max(0, Math.min(bins - 1, Math.floor(value * bins)))]++;
  return counts;
}

/** An element from "tag.class.class", its properties and its children. False ones are left out. */
function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  if (classes.length) node.className = classes.join(" ");
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const dot = (colour) => el("i.dot", { style: `background: ${colour}` });
const note = (text) => el("p.dim", {}, text);
const card = (title, about, body, kind = "") =>
  el(`div.card${kind}`, {}, el("h3", {}, title), note(about), body);
const cards = (...children) => el("div.cards", {}, children);

function section(title, ...children) {
  const id = title.toLowerCase();
  const drawn = el("section", { id }, el("h2", {}, title), children);
  if ($(id)) return $(id).replaceWith(drawn);
  $("links").append(el("a", { href: `#${id}` }, title));
  document.querySelector("main").append(drawn);
}

// Filters

const menus = {};
const filtering = () => Object.values(menus).some((menu) => menu.value);
const allows = (id, value) => !menus[id].value || menus[id].value === String(value);
/** Whether an image, or a box as an image of one class, is among those chosen. */
const chosen = ({ classes, split, kind }) =>
  allows("split", split) && allows("kind", kind) && (!menus.class.value || classes.some((c) => allows("class", c)));

function filters(onchange) {
  const names = (rows) => rows.map(({ name }) => [name, name]);
  for (const [id, all, options] of [
    ["class", "All classes", data.classes.map((c) => [c.name, c.id])],
    ["split", "All splits", names(data.splits)],
    ["kind", "Real and synthetic", names(data.kinds.filter((kind) => sum(kind.counts)))],
  ]) {
    menus[id] = el("select", { id, ariaLabel: id, hidden: options.length < 2, onchange },
      new Option(all, ""), options.map(([text, value]) => new Option(text, value)));
    $("filters").append(menus[id]);
  }
}

/** A table of columns as a list of objects. */
const records = ({ columns, rows }) => rows.map((row) => Object.fromEntries(columns.map((key, i) => [key, row[i]])));
const [index, measured, someBoxes] = [data.index, data.measured, data.someBoxes].map(records);

// Charts

/** Rows of counts per split, each with a stacked bar. */
function barTable(rows, { markZeros = false } = {}) {
  const splits = data.splits.map((split) => split.name).filter((split) => allows("split", split));
  rows = rows.map((row) => ({ ...row, counts: row.counts.filter((_, i) => splits.includes(data.splits[i].name)) }));
  const most = Math.max(1, ...rows.map((row) => sum(row.counts)));
  const several = splits.length > 1;
  const part = (count, i) =>
    count && el("i", { style: `flex: ${count}; background: ${COLOURS[splits[i]]}` });
  const line = ({ name, counts }) =>
    el("tr", {},
      el("td", { title: name }, name),
      el("td.track", {},
        el("div.bar", { style: `width: ${percent(sum(counts) / most)}` }, counts.map(part))),
      counts.map((count) => el(markZeros && !count ? "td.zero" : "td.dim", {}, number(count))),
      several && el("td", {}, number(sum(counts))));
  const head = el("tr", {}, el("th"), el("th"),
    splits.map((split) => el("th", {}, dot(COLOURS[split]), split)), several && el("th", {}, "all"));
  const table = el("table", {}, head, rows.slice(0, FIRST_ROWS).map(line));
  const more = el("button", {}, `Show ${number(rows.length - FIRST_ROWS)} more`);
  more.onclick = () => {
    table.append(...rows.slice(FIRST_ROWS).map(line));
    more.remove();
  };
  return [el("div.scroll", {}, table), rows.length > FIRST_ROWS && more];
}

/** Series of counts over each other, each as shares of its own total. */
function histogram(series, ticks, across, up) {
  series = series.filter(({ counts }) => sum(counts));
  if (!series.length) return note("None of those chosen.");
  const highest = Math.max(...series.map(({ counts }) => Math.max(...counts) / sum(counts)));
  const layer = ({ name, counts }) =>
    el("div", {}, counts.map((count) => el("i", {
      title: `${name}: ${number(count)}`,
      style: `height: ${percent(count / sum(counts) / highest)}; background: ${COLOURS[name]}`,
    })));
  return [
    el("p.top.dim", {}, `${number(100 * highest)}% of the ${up}`),
    el("div.plot", {}, series.map(layer)),
    el("div.axis", {}, ticks.map((tick) => el("span", {}, String(tick)))),
    el("p.across.dim", {}, across),
    series.length > 1 &&
      el("div.legend", {}, series.map(({ name }) => el("span", {}, dot(COLOURS[name]), name))),
  ];
}

function heatMap(grid) {
  const most = Math.max(1, ...grid.flat());
  return el("div.heat", { style: `grid-template-columns: repeat(${grid.length}, 1fr)` },
    grid.flat().map((count) => el("i", { style: `opacity: ${(count / most) ** 0.7}` })));
}

// Pictures

function figure(picture, mark, enlarged = false) {
  const [width, height] = picture.size;
  const place = ([x1, y1, x2, y2]) =>
    `left: ${percent(x1 / width)}; top: ${percent(y1 / height)}; ` +
    `width: ${percent((x2 - x1) / width)}; height: ${percent((y2 - y1) / height)}`;
  const box = (corners, i) => {
    const { name, colour } = classById.get(picture.classes[i]) ?? { colour: "#fff" };
    const small = corners[2] - corners[0] < width / 7 || corners[3] - corners[1] < height / 8;
    return el(small ? "span.box.small" : "span.box",
      { style: `${place(corners)}; --colour: ${colour}` }, el("span", {}, name));
  };
  const photo = el("span.photo", { style: `--ratio: ${width / height}` },
    el("img", { src: picture.src, alt: picture.file, loading: "lazy" }),
    picture.boxes.map(box),
    mark && el("span.mark", { style: place(mark) }));
  const about = [
    enlarged && `${width}×${height}`,
    enlarged && picture.lighting,
    picture.kind === "synthetic" && picture.kind,
    picture.split !== "no split" && picture.split,
  ];
  const frame = el("button.frame", { onclick: () => (enlarged ? zoom() : enlarge(frame)) }, photo);
  Object.assign(frame, { picture, mark });
  const zoom = () => {
    const [x1, y1, x2, y2] = mark ?? [width / 3, height / 3, (2 * width) / 3, (2 * height) / 3];
    const scale = Math.max(1, Math.min(8, width / (x2 - x1 + 1) / 3, height / (y2 - y1 + 1) / 3));
    const shift = [(x1 + x2) / 2 / width, (y1 + y2) / 2 / height].map((at) => percent(0.5 - at));
    photo.style.transform = photo.style.transform ? "" : `scale(${mark ? scale : 3}) translate(${shift})`;
  };
  return el("figure", {}, frame,
    el("figcaption", {},
      el("span.file", { title: picture.file }, enlarged ? picture.file : picture.file.split("/").pop()),
      el("span", {}, about.filter(Boolean).join(" · "))));
}

/** Show a frame's picture large. Its neighbours are those of its own section. */
function enlarge(frame) {
  const frames = [...frame.closest("section").querySelectorAll(".frame")];
  const step = (by) => () => enlarge(frames.at((frames.indexOf(frame) + by) % frames.length));
  const shown = figure(frame.picture, frame.mark, true);
  $("shown").replaceChildren(shown);
  [$("previous").onclick, $("next").onclick] = [step(-1), step(1)];
  $("zoom").onclick = shown.firstChild.onclick;
  $("zoom").textContent = frame.mark ? "Zoom to the box" : "Zoom";
  $("viewer").onclose = () => frame.focus();
  if (!$("viewer").open) $("viewer").showModal();
}

/** Pictures are stored with their shadows lifted; a gamma of 1 shows them as they really are. */
function brighten(gamma) {
  $("brighten").value = $("brighten-large").value = gamma;
  for (const channel of $("tone").querySelectorAll("[type]")) {
    channel.setAttribute("exponent", data.lift / gamma);
  }
}

// Findings

function example({ message, files, total, pictures, mark }, copies) {
  const shown = pictures.map((i) => data.pictures[i]).filter(Boolean);
  const figures = shown.map((picture) => figure(picture, mark));
  const names = files.join(", ") + (total > files.length ? ` and ${number(total - files.length)} more` : "");
  const text = el("div", {}, el("p", {}, message), el("p.file.dim", {}, names));
  if (shown.length === 1 && !copies) return el("div.example.single", {}, figures[0].firstChild, text);
  return el(shown.length === 2 ? "div.example" : "div.example.whole", {},
    shown.length && el("div.row", {}, figures), text);
}

/** Every finding of a group as a line of text, in a field to search and to copy from. */
function wholeList({ lines, findings }) {
  const field = el("textarea", { readOnly: true, rows: 8, value: lines.join("\n"), ariaLabel: "All of these findings" });
  const copy = el("button", { onclick: () => (field.select(), document.execCommand("copy")) }, "Copy the list");
  const cut = lines.length < findings && note(`The first ${number(lines.length)}. darkdata check --json has them all.`);
  return el("details.list", {}, el("summary", {}, `All ${counted(findings, "finding")} as text`), field, copy, cut);
}

function findings(copies, none) {
  const groups = data.findings.filter((group) => group.copies === copies);
  const unchecked = data.unchecked && el("div.card.warning.unchecked", {}, el("span.pill", {}, "not checked"),
    ` ${counted(data.unchecked, "image is", "images are")} not on disk, so nothing is known of ${copies ? "copies among them" : "their pixels"}.`);
  if (!groups.length) return unchecked || el("div.card.good", {}, el("span.pill", {}, "clean"), " ", none);
  return [unchecked, ...groups.map((group, i) =>
    el(`details.card.${group.severity}`, { open: group.severity === "error" || (!i && group.severity !== "info") },
      el("summary", {}, el("span.pill", {}, group.severity), el("code", {}, group.code), el("span.dim", {}, group.extent)),
      el("div.examples", {}, group.examples.map((one) => example(one, copies))),
      wholeList(group)))];
}

// Sections

function summary() {
  const { images, boxes, classes } = data.totals;
  const { error, warning } = data.severities;
  const tile = (count, words, kind = "") =>
    el(`div.card${kind}`, {}, el("b", {}, number(count)), el("span.dim", {}, some(count, ...words)));
  const splits = data.splits.map((split) => `${split.name} ${number(split.images)}`);
  document.title = `${data.title} · darkdata report`;
  $("summary").append(
    el("h1", {}, data.title),
    note([data.format, ...splits].filter(Boolean).join(" · ")),
    el("p.verdict", {}, data.verdict, " ", data.remedy && el("code", {}, data.remedy)),
    el("div.tiles", {},
      tile(images, ["image"]), tile(boxes, ["box", "boxes"]), tile(classes, ["class", "classes"]),
      tile(error, ["error"], error ? ".error" : ".good"),
      tile(warning, ["warning"], warning ? ".warning" : ".good")));
}

function labels() {
  let { sizes, median: middle, bands, centres } = data.boxes;
  let sample = "";
  if (filtering()) {
    const boxes = someBoxes.filter((box) => chosen({ ...box, classes: [box.class] }));
    const sides = boxes.map((box) => box.side), cells = bin(boxes.map((box) => (box.cell + 0.5) / centres.length ** 2), centres.length ** 2);
    sizes = bin(sides.map((side) => (Math.log2(side) - 1) / 9), sizes.length);
    bands = bin(sides.map((side) => ((side >= 32) + (side >= 96) + 0.5) / 3), 3);
    centres = centres.map((row, y) => row.map((_, x) => cells[y * row.length + x]));
    middle = median(sides) || 0;
    if (someBoxes.length < data.totals.boxes) sample = ` On a sample of ${number(boxes.length)}.`;
  }
  const unlisted = data.totals.classes - data.classes.length;
  const ofKind = ({ counts, synthetic }) =>
    counts.map((all, i) => allows("kind", "real") * (all - synthetic[i]) + allows("kind", "synthetic") * synthetic[i]);
  const rows = data.classes.filter((c) => allows("class", c.id)).map((c) => ({ name: c.name, counts: ofKind(c) }));
  const band = (name, i) =>
    el("span", {}, el("b", {}, `${number((100 * bands[i]) / sum(bands) || 0)}% `), name);
  section("Labels", cards(
    card("Class balance",
      "Boxes of each class in each split." + (unlisted ? ` The ${number(unlisted)} rarest are left out.` : ""),
      barTable(rows, { markZeros: true }), ".wide"),
    card("Box sizes", `At the training size of ${data.imgsz}. The median is ${number(middle)}.${sample}`,
      [histogram([{ name: "boxes", counts: sizes }], [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024], "root of the area, in pixels", "boxes"),
        el("div.legend", {}, ["small, under 32", "medium", "large, from 96"].map(band))]),
    card("Box centres", `Where in the frame the objects are; brighter is more.${sample}`, heatMap(centres), ".narrow")));
}

function light() {
  const keys = ["mean", "p99", "contrast", "noise"], images = measured.filter(chosen);
  const kinds = [...Map.groupBy(images, (image) => image.kind)];
  const series = (key, most) => kinds.map(([name, own]) => ({ name, counts: bin(own.map((image) => image[key] / most), 32) }));
  const sample = measured.length < data.totals.images ? `, on a sample of ${number(images.length)}` : "";
  const headings = ["", "Brightness", "Highlights", "Contrast", "Noise"];
  const medians = el("div.scroll", {}, el("table", {},
    el("tr", {}, headings.map((heading) => el("th", {}, heading))),
    kinds.map(([name, own]) => el("tr", {},
      el("td", {}, dot(COLOURS[name]), name), keys.map((key) => el("td", {}, number(median(own.map((image) => image[key])), 1)))))));
  const listed = index.filter(chosen);
  const part = filtering() && index.length < data.totals.images ? ` Of the first ${number(index.length)}.` : "";
  const recount = (rows, key) => (!filtering() ? rows : rows.map(({ name }) => ({
    name, counts: data.splits.map((split) => listed.filter((image) => image[key] === name && image.split === split.name).length),
  })));
  section("Light", cards(
    measured.length && [
      card("Brightness", `Of each image${sample}.`, histogram(series("mean", 256), [0, 64, 128, 192, 255], "mean grey level", "images")),
      card("Noise", `Immerkær's estimate${sample}.`, histogram(series("noise", 16), [0, 4, 8, 12, "16+"], "grey levels", "images"))],
    card("Real and synthetic", `Images that darkdata darkened count as synthetic.${part}`, barTable(recount(data.kinds, "kind"))),
    measured.length && card("The typical image", "Medians, in grey levels. Highlights are the 99th percentile.", medians),
    data.lighting.length && card("Lighting types", `Images by ExDark's lighting type, and by place.${part}`,
      barTable([...recount(data.lighting, "lighting"), ...recount(data.places, "place")]), ".wide.lighting")));
}

/** Draws the gallery's frame once, and gives the function that fills it. */
function gallery() {
  const sampled = data.gallery.map((i) => data.pictures[i]);
  const pictured = new Set(Object.values(data.pictures).map((picture) => picture.file));
  const search = el("input", { id: "search", type: "search", placeholder: "Find an image by name", ariaLabel: "Find an image by name" });
  const [grid, others, status, more] = [el("div", { id: "pictures" }), el("ul", { id: "others" }), note(""), el("button", {}, "Show more")];

  function show() {
    const words = search.value.trim().toLowerCase();
    const wanted = (image) => chosen(image) && image.file.toLowerCase().includes(words);
    const pictures = (words ? Object.values(data.pictures) : sampled).filter(wanted);
    const rest = words ? index.filter((image) => wanted(image) && !pictured.has(image.file)) : [];
    const extend = () => {
      const added = pictures.slice(grid.children.length, grid.children.length + PAGE).map((picture) => figure(picture));
      grid.append(...added);
      more.hidden = grid.children.length >= pictures.length;
      return added;
    };
    grid.replaceChildren();
    extend();
    more.onclick = () => extend()[0].firstChild.focus();
    others.replaceChildren(...rest.slice(0, 200).map(({ file, split, classes }) => el("li", {},
      el("span.file", {}, file), el("span.dim", {}, ` ${[split, ...classes.map((c) => classById.get(c)?.name)].join(" · ")}`))));
    status.textContent = words
      ? `${number(pictures.length + rest.length)} of ${index.length < data.totals.images ? "the first " : ""}${counted(index.length, "image")}, ${number(pictures.length)} with a picture here`
      : `${number(pictures.length)} of ${sampled.length === data.totals.images ? "" : "a sample of "}${counted(sampled.length, "image")}`;
  }

  search.oninput = show;
  section("Gallery", el("div.toolbar", {}, search, status), grid, more, others);
  return show;
}

summary();
section("Copies", findings(true, "No duplicates, and no leaks between splits."));
section("Findings", findings(false, "No faults in the images or their labels."));
const charts = () => [data.boxes && labels(), data.totals.images && light()];
filters(() => [charts(), showGallery()]);
charts();
const showGallery = gallery();
showGallery();
document.querySelector("main").append(el("footer", {}, `Made by darkdata ${data.version}.`));

$("close").onclick = () => $("viewer").close();
$("viewer").onkeydown = ({ key, target }) =>
  target.type !== "range" && ({ ArrowLeft: $("previous"), ArrowRight: $("next") })[key]?.click();
$("brighten").oninput = $("brighten-large").oninput = (event) => brighten(event.target.value);
$("show-boxes").onchange = (event) => document.body.classList.toggle("no-boxes", !event.target.checked);
$("viewer").onclick = (event) => event.target === $("viewer") && $("viewer").close();
brighten(1);
