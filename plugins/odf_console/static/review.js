// The inbox and a task's page: keys, rows that are added, and ticks that outlast a refresh. Both work without it.
(() => {
  const find = (selector, within = document) => [...within.querySelectorAll(selector)];
  const answer = document.querySelector("[data-answer]");
  let isEdited = false;

  // The blank row at the end of a table is copied under a name that no other row has.
  function offerRows(table) {
    const pattern = table.querySelector("[data-pattern]");
    const button = table.querySelector("[data-add-row]");
    if (!pattern) return;
    pattern.remove();
    button.hidden = false;
    button.addEventListener("click", () => {
      const row = pattern.firstElementChild.cloneNode(true);
      const body = table.querySelector("tbody");
      const taken = find("[type=hidden]", body).map((input) => Number(input.value.replace("new", "")));
      const key = `new${Math.max(0, ...taken) + 1}`;
      row.querySelector("[type=hidden]").value = key;
      for (const attribute of find("*", row).flatMap((part) => [...part.attributes])) {
        if (attribute.name === "aria-label") attribute.value = attribute.value.replace(/new row$/, `row ${taken.length + 1}`);
        else if (["name", "id", "aria-describedby"].includes(attribute.name)) attribute.value = attribute.value.replace(/\.new(?=\.|$)/, `.${key}`);
      }
      body.append(row);
      row.querySelector("input, select, textarea").focus();
    });
  }

  function countTicks(list) {
    const count = find("[name=id]:checked", list).length;
    find(".toolbar button", list).forEach((button) => (button.disabled = !count));
    find("[data-ticked]", list).forEach((label) => (label.textContent = count ? `${count} selected` : "Select all on this page"));
    return count;
  }

  document.addEventListener("change", ({ target }) => {
    const list = target.closest("[data-tasks]");
    if (!list) return;
    if (target.matches("[data-every]")) find("[name=id]", list).forEach((box) => (box.checked = target.checked));
    list.parentElement.toggleAttribute("data-live", !countTicks(list));
  });

  document.addEventListener("keydown", (event) => {
    if (event.repeat || event.altKey) return; // a key that is held down must not answer the next task too
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && answer) {
      event.preventDefault();
      answer.requestSubmit(answer.querySelector("button[name=next]"));
    } else if (event.key.toLowerCase() === "n" && !event.ctrlKey && !event.metaKey && !event.target.matches("[type=text], [type=search], input:not([type]), textarea, select")) {
      document.querySelector("[data-next]")?.click();
    }
  });

  answer?.addEventListener("input", () => (isEdited = true));
  document.addEventListener("click", (event) => {
    const leaves = event.target.closest("[data-next], .heading button");
    if (leaves && isEdited && !confirm("What you have typed into this task is not sent. Go on without it?")) event.preventDefault();
  });

  find("[data-rows]").forEach(offerRows);
  find("[data-tasks]").forEach(countTicks);
  if (!navigator.pdfViewerEnabled) find("iframe.pdf").forEach((frame) => frame.remove()); // most phones; the links stay
  const wrong = document.querySelector("form [aria-invalid]");
  if (wrong) wrong.focus();
  else answer?.focus({ preventScroll: true }); // not a radio button, which a key for scrolling would tick
})();
