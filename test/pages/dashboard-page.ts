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
