for (const button of document.querySelectorAll("button")) {
  button.onclick = () => {
    for (const block of button.closest("section").querySelectorAll("details")) {
      block.open = button.dataset.open === "True";
    }
  };
}

// Pointing at a value marks where it is made and everywhere it is used.
for (const graph of document.querySelectorAll(".graph")) {
  const uses = Map.groupBy(graph.querySelectorAll(".value"), (value) => value.textContent);
  for (const [event, isOn] of [["mouseover", true], ["mouseout", false]]) {
    graph.addEventListener(event, ({ target }) => {
      if (target.matches(".value")) {
        for (const use of uses.get(target.textContent)) use.classList.toggle("marked", isOn);
      }
    });
  }
}
