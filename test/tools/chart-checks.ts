// Expressions for a browser to evaluate on a page that holds the lab's charts.

/** The texts that stick out of their chart, lie on another text, or are shown under 11 px. */
export const ILLEGIBLE_TEXTS = `[...document.querySelectorAll('.chart')].flatMap((chart) => {
  const frame = chart.getBoundingClientRect();
  const texts = [...chart.querySelectorAll('text')];
  const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 5 < b.bottom && b.top + 5 < a.bottom;
  return texts.filter((text) => {
    const box = text.getBoundingClientRect();
    const pixels = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
    return pixels < 11 ||
      box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom ||
      texts.some((other) => other !== text && overlap(box, other.getBoundingClientRect()));
  }).map((text) => text.textContent);
})`;

export const GROUND = `getComputedStyle(document.querySelector('.ground')).fill`;
