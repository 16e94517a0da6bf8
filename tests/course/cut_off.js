// What a reader cannot read in the open lesson: it is cut off, broken inside a word, or too faint.
() => {
  const faults = [];
  const say = (what, node) => faults.push(`${what}: ${node.textContent.trim().slice(0, 70)}`);
  const notebook = lesson.content.node;
  notebook.querySelectorAll("details").forEach((fold) => (fold.open = true));

  const colour = (text) => {
    const [red, green, blue, alpha = 1] = text.match(/[\d.]+/g).map(Number);
    return { light: (0.2126 * red + 0.7152 * green + 0.0722 * blue) / 255, alpha };
  };
  const behind = (node) => {
    if (!node) return 1;
    const { light, alpha } = colour(getComputedStyle(node).backgroundColor);
    return alpha === 1 ? light : alpha * light + (1 - alpha) * behind(node.parentElement);
  };
  const isOnTwoLines = (text, match) => {
    const range = document.createRange();
    range.setStart(text, match.index);
    range.setEnd(text, match.index + match[0].length);
    const [first, ...others] = [...range.getClientRects()].filter((box) => box.width);
    return others.some((box) => box.top > first.top + 4);
  };
  // Prose may break at a hyphen. In code and in printed text, that would break an option in two.
  const WORD = /[\w.]*\w/g;
  const WORD_OR_OPTION = /(?<![\w-])--?\w[\w-]*|[\w.]*\w/g;
  const findBrokenWord = (node) => {
    const pattern = node.closest("pre, code") ? WORD_OR_OPTION : WORD;
    for (const text of [...node.childNodes].filter((child) => child.nodeType === 3)) {
      const broken = [...text.data.matchAll(pattern)].find((match) => isOnTwoLines(text, match));
      if (broken) return broken[0];
    }
  };

  const areas = notebook.querySelectorAll(".jp-OutputArea-output, .jp-RenderedMarkdown, .cm-scroller");
  let seen = 0;
  for (const area of areas) {
    if (!area.checkVisibility()) continue;
    seen += 1;
    const edge = area.getBoundingClientRect().right;
    const inside = area.matches(".cm-scroller") ? [] : area.querySelectorAll("*");
    for (const node of [area, ...inside]) {
      if (!node.checkVisibility() || node.closest("select, svg, .noUi-target, mjx-container")) continue;
      const style = getComputedStyle(node);
      const isClipped = style.overflowX !== "visible" && node.scrollWidth > node.clientWidth + 1;
      const isTooTall = style.overflowY === "hidden" && node.scrollHeight > node.clientHeight + 4;
      if (isClipped || isTooTall || node.getBoundingClientRect().right > edge + 1) {
        say("cut off", node);
        break;
      }
      const word = findBrokenWord(node);
      if (word) {
        say(`broken word ${word}`, node);
        break;
      }
      const hasText = [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
      const isHighlighted = node.matches("code span"); // in JupyterLab's own colours
      if (hasText && !isHighlighted && Math.abs(colour(style.color).light - behind(node)) < 0.25) {
        say("too faint", node);
        break;
      }
    }
  }
  return seen ? faults : ["nothing was drawn"];
}
