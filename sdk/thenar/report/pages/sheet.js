// Sorts, filters and marks the cards. Marks live only in this page until they are saved as a file.

const byId = (id) => document.getElementById(id);
const cards = [...document.querySelectorAll(".card")];
const rankOf = new Map(cards.map((card, rank) => [card, rank]));
const markOf = (card) => card.dataset.mark ?? "";
const noteOf = (card) => card.querySelector(".remark").textContent;
const partnerOf = (card) => byId(card.dataset.partner).dataset.hand;
let current = cards[0];
let shown = cards;
let unsaved = false;

// One picture can be on the sheet twice, from two galleries, and then its cards share a mark.
const cardsOfHand = new Map();
for (const card of cards) {
  if (!cardsOfHand.has(card.dataset.hand)) cardsOfHand.set(card.dataset.hand, []);
  cardsOfHand.get(card.dataset.hand).push(card);
}

// Sorting and filtering

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const blanksLast = (a, b) => !a - !b || byName(a, b);
const ORDERS = {
  rank: () => 0,
  score: (a, b) => a.dataset.score - b.dataset.score,
  quality: (a, b) => b.dataset.quality - a.dataset.quality,
  captured: (a, b) => blanksLast(a.dataset.captured, b.dataset.captured),
  source: (a, b) => blanksLast(a.dataset.source, b.dataset.source),
  mark: (a, b) => [...MARKS, ""].indexOf(markOf(a)) - [...MARKS, ""].indexOf(markOf(b)),
};

function sortCards() {
  const order = ORDERS[byId("sort").value];
  for (const grid of document.querySelectorAll(".cards")) {
    grid.append(...[...grid.children].sort((a, b) => order(a, b) || rankOf.get(a) - rankOf.get(b)));
  }
  filterCards();
}

function filterCards() {
  const folded = (text) => text.normalize().toLowerCase();
  const wanted = folded(byId("find").value).split(/\s+/);
  const marked = byId("marked").value;
  for (const card of cards) {
    const { camera, captured, md5, sha1, sha256, rate } = card.dataset;
    const lines = [...card.querySelectorAll(".findable, .paths li, .warning, .remark")];
    const text = folded([camera, captured, md5, sha1, sha256, ...lines.map((line) => line.textContent)].join("\n"));
    card.hidden = !(
      wanted.every((word) => text.includes(word)) &&
      (marked === "any" || marked === markOf(card)) &&
      Number(rate) <= Number(byId("rarity").value)
    );
  }
  for (const section of document.querySelectorAll("main section")) {
    section.hidden = section.querySelector(".card:not([hidden])") === null;
  }
  shown = [...document.querySelectorAll(".card:not([hidden])")];
  if (!shown.includes(current)) current = shown[0];
  showTally();
}

function showTally() {
  const counts = MARKS.map((mark) => `${cards.filter((card) => markOf(card) === mark).length} ${mark}`);
  const state = unsaved ? " Not saved." : "";
  byId("tally").textContent = `${shown.length} of ${cards.length} shown. Marked ${counts.join(", ")}.${state}`;
  byId("save").classList.toggle("unsaved", unsaved);
}

// Marking

function showMark(holder, mark) {
  holder.dataset.mark = mark;
  for (const button of holder.querySelectorAll("[data-set]")) {
    button.setAttribute("aria-pressed", button.dataset.set === mark);
  }
}

function setMark(card, mark, note) {
  showMark(card, mark);
  card.querySelector(".remark").textContent = note;
}

function markCurrent(mark, note = noteOf(current)) {
  for (const card of cardsOfHand.get(current.dataset.hand)) setMark(card, mark, note);
  showMark(viewer, mark);
  unsaved = true;
  showTally();
}

function saveMarks() {
  const { case: caseName, examiner } = document.querySelector("header").dataset;
  const columns = "number hand compared_with mark note source md5 sha1 sha256 score case examiner".split(" ");
  const rows = cards
    .filter((card) => markOf(card) || noteOf(card).trim())
    .map((card) => ({
      ...card.dataset,
      number: card.dataset.label,
      compared_with: partnerOf(card),
      mark: markOf(card),
      note: noteOf(card).trim(),
      case: caseName,
      examiner,
    }));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([marksToCsv(columns, rows)], { type: "text/csv" }));
  link.download = "marks.csv";
  link.click();
  unsaved = false;
  showTally();
  tell(`${marksWere(rows.length)} saved in marks.csv, where your browser keeps downloads.`);
}

async function loadMarks(file) {
  let rows;
  try {
    if (file.size > MAX_MARKS_BYTES) throw new Error(`it is over the limit of ${MAX_MARKS_BYTES} bytes`);
    rows = marksFromCsv(await file.arrayBuffer());
  } catch (error) {
    return tell(`No marks were loaded: ${error.message}.`);
  }
  // "Same" was said of a pair. It must not carry over to a search for somebody else.
  const fits = (row) => (card) => card.closest("section").dataset.partners.split(" ").includes(row.comparedWith);
  const placed = rows.map((row) => ({ ...row, cards: (cardsOfHand.get(row.hand) ?? []).filter(fits(row)) }));
  const overwrites = (row) => (card) =>
    (markOf(card) && markOf(card) !== row.mark) || (noteOf(card).trim() && noteOf(card).trim() !== row.note);
  const conflicts = placed.filter((row) => row.cards.some(overwrites(row))).length;
  if (conflicts && !confirm(`The file would change ${conflicts} marks or notes on this sheet. Load it?`)) {
    return tell("No marks were loaded.");
  }
  for (const row of placed) for (const card of row.cards) setMark(card, row.mark, row.note);
  const strays = placed.filter((row) => row.cards.length === 0).length;
  const leftOut = strays ? ` ${marksWere(strays)} left out, being of other hands or other references.` : "";
  tell(`${marksWere(rows.length - strays)} loaded.${leftOut}`);
  filterCards();
}

function marksWere(count) {
  return count === 1 ? "1 mark was" : `${count} marks were`;
}

function tell(message) {
  byId("message").textContent = message;
  byId("message").hidden = false;
}

// Moving

function openViewer() {
  showPair(current);
  showMark(viewer, markOf(current));
  byId("remark").value = noteOf(current);
  byId("previous").disabled = current === shown[0];
  byId("next").disabled = current === shown.at(-1);
  if (!viewer.open) viewer.showModal();
  viewer.focus();
}

function focusCurrent() {
  current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
}

function move(steps) {
  current = shown[Math.min(Math.max(shown.indexOf(current) + steps, 0), shown.length - 1)];
  if (viewer.open) openViewer();
  else focusCurrent();
}

function cardsInARow() {
  return getComputedStyle(current.parentElement).gridTemplateColumns.split(" ").length;
}

function chooseView(button) {
  chosenView = button.dataset.view;
  openViewer();
}

const MARK_KEYS = { s: "same", d: "different", u: "unsure", x: "" };
const KEYS = {
  arrowleft: () => move(-1),
  arrowright: () => move(1),
  arrowup: () => move(-cardsInARow()),
  arrowdown: () => move(cardsInARow()),
  enter: openViewer,
  n: () => {
    if (!viewer.open) openViewer();
    byId("remark").focus();
  },
};

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !current) return;
  if (event.target === byId("remark") && key === "escape") {
    viewer.focus();
  } else if (event.target.matches("input, select, textarea")) {
    return;
  } else if (key === "enter" && event.target.matches("button, summary")) {
    return;
  } else if (viewer.open && (key === "arrowup" || key === "arrowdown")) {
    return;
  } else if (Object.hasOwn(MARK_KEYS, key)) {
    markCurrent(MARK_KEYS[key]);
    if (!viewer.open) focusCurrent();
  } else if (Object.hasOwn(KEYS, key)) {
    KEYS[key]();
  } else if (/^[1-5]$/.test(key)) {
    chooseView(viewButtons[key - 1]);
  } else {
    return;
  }
  event.preventDefault();
}

function onClick({ target }) {
  current = target.closest(".card") ?? current;
  if (target.matches("[data-set]")) {
    markCurrent(target.dataset.set === markOf(current) ? "" : target.dataset.set);
    (viewer.open ? viewer : current).focus({ preventScroll: true });
  } else if (target.matches(".card .crop")) {
    openViewer();
  }
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
document.addEventListener("focusin", ({ target }) => (current = target.closest?.(".card") ?? current));
window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
viewer.addEventListener("close", focusCurrent);
for (const button of viewButtons) button.onclick = () => chooseView(button);
byId("previous").onclick = () => move(-1);
byId("next").onclick = () => move(1);
byId("close").onclick = () => viewer.close();
byId("remark").oninput = () => markCurrent(markOf(current), byId("remark").value);
byId("find").oninput = filterCards;
for (const [id, action] of Object.entries({ sort: sortCards, marked: filterCards, rarity: filterCards })) {
  byId(id).onchange = action;
  // After a choice by mouse the keys should mark hands, not change the choice.
  byId(id).addEventListener("change", ({ target }) => target.matches(":hover") && target.blur());
}
byId("save").onclick = saveMarks;
byId("load").onclick = () => byId("marks-file").click();
byId("marks-file").onchange = async ({ target }) => {
  if (target.files.length) await loadMarks(target.files[0]);
  target.value = "";
};
showTally();
