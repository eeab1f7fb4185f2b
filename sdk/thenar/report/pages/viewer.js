// The side-by-side view of one card and its partner.

const viewer = document.getElementById("viewer");
const viewButtons = [...viewer.querySelectorAll(".views button")];
let chosenView = "crop";

/** Fills the viewer. A whole picture is never kept from one pair to the next. */
function showPair(card) {
  const pair = card.querySelector("template.pair").content;
  const has = (view) => view === "crop" || pair.querySelector(`[data-view="${view}"]`) !== null;
  const view = has(chosenView) ? chosenView : "crop";
  for (const button of viewButtons) {
    button.disabled = !has(button.dataset.view);
    button.setAttribute("aria-pressed", button.dataset.view === view);
  }
  document.getElementById("undetailed").hidden = pair.querySelector("img") !== null;
  document.getElementById("result").replaceChildren(copyOf(pair.querySelector(".result")));

  const hands = { left: document.getElementById(card.dataset.partner), right: card };
  for (const pane of viewer.querySelectorAll(".pane")) {
    const hand = hands[pane.dataset.side];
    const registered = pair.querySelector(`[data-side="${pane.dataset.side}"][data-view="${view}"]`);
    fillPane(pane, hand, registered ?? hand.querySelector(".crop"));
    pane.querySelector(".crease-key").hidden = !(registered && view.endsWith("creases"));
  }
}

function fillPane(pane, hand, picture) {
  const about = hand.querySelector("template.about").content;
  const whole = about.querySelector(".whole");
  const copies = [...hand.querySelectorAll(".paths li")].slice(1);
  pane.querySelector("h2").textContent = hand.dataset.title;
  pane.querySelector(".facts-of").replaceChildren(...[...about.querySelectorAll(".note, .facts")].map(copyOf));
  for (const path of copies) {
    const row = pane.querySelector(".facts").insertRow();
    row.append(Object.assign(document.createElement("th"), { textContent: "Copy" }));
    row.insertCell().append(copyOf(path.firstChild));
  }

  const reveal = pane.querySelector(".reveal");
  const show = (revealed) => {
    pane.querySelector(".picture").replaceChildren(copyOf(revealed ? whole : picture));
    reveal.textContent = revealed ? "Hide the whole picture" : "Show the whole picture";
    reveal.onclick = () => {
      show(!revealed);
      // Left on the button, the focus would let a stray key reveal the next picture.
      viewer.focus();
    };
  };
  reveal.disabled = whole === null;
  show(false);
}

function copyOf(element) {
  return document.importNode(element, true);
}
