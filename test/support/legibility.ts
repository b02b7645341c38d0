import type { Page } from 'playwright-core';

/**
 * The visible text that is hard to read: under WCAG's contrast of 4.5 to 1, smaller than 12 px, or
 * past the edge of the window with no box to scroll. One line for each kind of element.
 */
export function illegibleText(page: Page): Promise<string[]> {
  return page.evaluate(() => {
    const parse = (color) => {
      const [r, g, b, alpha = 1] = color.match(/[\d.]+/g).map(Number);
      return { rgb: [r, g, b], alpha };
    };
    const blend = (rgb, alpha, under) => rgb.map((c, i) => c * alpha + under[i] * (1 - alpha));
    const luminance = (rgb) => {
      const [r, g, b] = rgb
        .map((c) => c / 255)
        .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
      return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    };
    const fromRoot = (element) => (element ? [...fromRoot(element.parentElement), element] : []);

    function contrastOf(styles) {
      let background = [255, 255, 255];
      let opacity = 1;
      for (const style of styles) {
        const { rgb, alpha } = parse(style.backgroundColor);
        opacity *= Number(style.opacity);
        background = blend(rgb, alpha * opacity, background);
      }
      const { rgb, alpha } = parse(styles.at(-1).color);
      const levels = [blend(rgb, alpha * opacity, background), background].map(luminance);
      return (Math.max(...levels) + 0.05) / (Math.min(...levels) + 0.05);
    }

    const hasText = (element) =>
      element.matches('input, select, textarea') ||
      [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const found = new Map();
    for (const element of document.body.querySelectorAll('*')) {
      if (!hasText(element) || !element.checkVisibility()) continue;
      const chain = fromRoot(element);
      const styles = chain.map((each) => getComputedStyle(each));
      const contrast = contrastOf(styles);
      const { fontSize } = styles.at(-1);
      const scrolls = styles.slice(2, -1).some(({ overflowX }) => overflowX === 'auto');
      const faults = [
        contrast < 4.5 && `contrast ${contrast.toFixed(1)}`,
        parseFloat(fontSize) < 12 && `size ${fontSize}`,
        !scrolls && element.getBoundingClientRect().right > innerWidth && 'cut off',
      ].filter(Boolean);
      const name = chain.slice(-3).map((each) => [each.localName, ...each.classList].join('.'));
      const kind = `${faults.join(', ')}: ${name.join(' > ')}`;
      if (faults.length > 0) found.set(kind, `${kind} "${element.textContent.slice(0, 30)}"`);
    }
    return [...found.values()];
  });
}
