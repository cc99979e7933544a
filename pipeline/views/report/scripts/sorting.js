// Sorting a table by a column. What is unknown goes last in either direction.

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    header.querySelector("button").addEventListener("click", () => {
      const before = header.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : column > 0;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const rows = [...table.tBodies[0].rows];
      rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], descending ? -1 : 1));
      table.tBodies[0].append(...rows);
    });
  });
}

function compareCells(a, b, direction) {
  const [first, second] = [a.dataset.value, b.dataset.value];
  if (first === undefined)
    return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  return (first === "") - (second === "") || direction * (first - second);
}
