"use strict";
// An examiner's marks as a CSV file, which may come back from a spreadsheet. No DOM is used here.

const MARKS = ["same", "different", "unsure"];
const REQUIRED_COLUMNS = ["hand", "compared_with", "mark"];
const MAX_MARKS_BYTES = 64 * 1024 * 1024;
// A spreadsheet would run text that begins like a formula, so such text gets an apostrophe.
const LIKE_A_FORMULA = /^'*\s*[=+\-@]/;

/** The text of a CSV file, from objects that all have the same keys. */
function marksToCsv(columns, rows) {
  const quoted = (text) => `"${(LIKE_A_FORMULA.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return "\ufeff" + lines.map((cells) => cells.map(quoted).join(",") + "\r\n").join("");
}

/** [{hand, comparedWith, mark, note}] from a file's bytes. Throws an Error that says what is wrong. */
function marksFromCsv(bytes) {
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8: save it as 'CSV UTF-8'");
  }
  // The delimiter is whatever follows a column's name in the header.
  const delimiter = /(?:hand|compared.with)"? *([,;\t])/i.exec(text)?.[1] ?? ",";
  const rows = csvRows(text, delimiter);
  const namesIn = (row) => row.cells.map((cell) => cell.trim().toLowerCase().replace(/\s+/g, "_"));
  const isHeader = (row) => REQUIRED_COLUMNS.every((column) => namesIn(row).includes(column));
  const headerAt = rows.findIndex(isHeader);
  if (headerAt < 0) throw new Error(`no row names the columns ${REQUIRED_COLUMNS.join(", ")}`);
  const header = namesIn(rows[headerAt]);
  return rows
    .slice(headerAt + 1)
    .filter((row) => !isHeader(row))
    .map((row) => markOfRow(row, header))
    .filter(({ mark, note }) => mark || note);
}

function markOfRow({ cells, line }, header) {
  if (cells.slice(header.length).join("").trim()) {
    throw new Error(`line ${line} has more cells than there are columns`);
  }
  const cell = (column) => (cells[header.indexOf(column)] ?? "").trim();
  const mark = cell("mark").toLowerCase();
  if (mark && !MARKS.includes(mark)) {
    throw new Error(`line ${line} has the mark ${JSON.stringify(mark)}, not ${MARKS.join(", ")}`);
  }
  const note = cell("note");
  return {
    hand: cell("hand").toLowerCase(),
    comparedWith: cell("compared_with").toLowerCase(),
    mark,
    note: note.startsWith("'") && LIKE_A_FORMULA.test(note) ? note.slice(1) : note,
  };
}

/** [{cells, line}], as RFC 4180 has it, with any kind of line ending. */
function csvRows(text, delimiter) {
  const rows = [];
  let row = { cells: [], line: 1 };
  let cell = "";
  let line = 1;
  let inQuotes = false;
  text = text.replace(/\r\n?/g, "\n") + "\n";
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\n") line++;
    if (inQuotes) {
      if (character !== '"') cell += character;
      else if (text[at + 1] === '"') cell += text[++at];
      else inQuotes = false;
    } else if (character === '"' && /^ {0,8}$/.test(cell)) {
      inQuotes = true;
    } else if (character === delimiter || character === "\n") {
      row.cells.push(cell);
      cell = "";
      if (character === "\n") {
        rows.push(row);
        row = { cells: [], line };
      }
    } else {
      cell += character;
    }
  }
  if (inQuotes) throw new Error(`line ${row.line} opens a quote that is never closed`);
  return rows;
}
