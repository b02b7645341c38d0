import { fillPlaceholders, rememberBasket } from './placeholders.js';

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const followTheme = () =>
  document.documentElement.classList.toggle('dark-mode', prefersDark.matches);
prefersDark.addEventListener('change', followTheme);
followTheme();

window.ui = window.SwaggerUIBundle({
  url: '/docs-json',
  dom_id: '#swagger-ui',
  deepLinking: true,
  defaultModelExpandDepth: 3,
  // Some of its colours are too faint to read.
  syntaxHighlight: false,
  requestInterceptor: fillPlaceholders,
  responseInterceptor: rememberBasket,
});
