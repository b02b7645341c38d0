import { eventually } from '../support/index.js';

export const PHONE = { width: 390, height: 844 };

export const expectText = (locator, pattern) =>
  eventually(async () => expect(await locator.innerText()).toMatch(pattern));

/** The texts that are cut short, that must be scrolled to, or that leave their card or the window. */
export const unreadableTexts = (page) =>
  page.evaluate(`[...document.querySelectorAll('header *, main :not(svg, svg *)')]
    .filter((node) => {
      const box = node.getBoundingClientRect();
      const frame = (node.closest('.card') ?? document.body).getBoundingClientRect();
      const clips = getComputedStyle(node).overflowX !== 'visible';
      const isCut = clips && node.scrollWidth > node.clientWidth;
      return box.width > 0 && (isCut || box.left < frame.left || box.right > frame.right);
    })
    .map((node) => node.textContent)`);

/** The pairs of texts in the charts that cover each other. */
export const coveredTexts = (page) =>
  page.evaluate(() => {
    const texts = [...document.querySelectorAll('.chart, .chart *')]
      .flatMap((node) => [...node.childNodes].filter((child) => child instanceof Text))
      .map((text) => {
        const range = new Range();
        range.selectNode(text);
        return { text: text.data, box: range.getBoundingClientRect() };
      });
    const overlap = (a, b) =>
      a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return texts.flatMap((a, at) =>
      texts
        .slice(at + 1)
        .filter((b) => overlap(a.box, b.box))
        .map((b) => [a.text, b.text]),
    );
  });
