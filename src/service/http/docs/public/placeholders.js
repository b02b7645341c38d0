// No fixed example can create or delete a product twice, and an example must not change a product
// of the shop. So the examples of writes hold placeholders, which get real values just before they
// are sent. Swagger UI shows the request with those values.
//
// The page never resets the sample. A reader who tries an ETag, an Idempotency-Key or the last item
// in stock must find the product as the request before left it.

const SAMPLE = { sku: 'SAMPLE-KETTLE', name: 'Sample Kettle', price: '19.99', stock: 40 };
const LAST_BASKET = 'breakwater-last-basket';

/** The sample product, which is created if it is missing. */
async function sample(send) {
  const found = await send('GET', `/products?sku=${SAMPLE.sku}`);
  return found.items[0] ?? (await send('POST', '/products/bulk', [SAMPLE])).items[0];
}

/** The basket that was last checked out in this tab. If there is none, the page checks one out. */
async function lastBasketId(send) {
  if (sessionStorage.getItem(LAST_BASKET) === null) {
    const items = [{ productId: (await sample(send)).id, quantity: 1 }];
    sessionStorage.setItem(LAST_BASKET, (await send('POST', '/deductions', { items })).id);
  }
  return sessionStorage.getItem(LAST_BASKET);
}

const PLACEHOLDERS = {
  sampleId: async (send) => (await sample(send)).id,
  sampleSku: async (send) => (await sample(send)).sku,
  newSku: () => `SAMPLE-${crypto.getRandomValues(new Uint32Array(2)).join('-')}`,
  deductionId: lastBasketId,
};

/** Swagger UI's `responseInterceptor`. */
export function rememberBasket(response) {
  const isBasket = response.status === 201 && new URL(response.url).pathname === '/deductions';
  if (isBasket) sessionStorage.setItem(LAST_BASKET, response.body.id);
  return response;
}

/** Swagger UI's `requestInterceptor`. It must not throw, or the page shows no answer at all. */
export async function fillPlaceholders(request) {
  try {
    for (const [name, makeValue] of Object.entries(PLACEHOLDERS)) {
      await fill(request, `{{${name}}}`, makeValue);
    }
  } catch (error) {
    // The example is not sent. The page shows what stopped it, such as a 401, as its answer.
    request.userFetch = () => error.cause ?? Promise.reject(error);
  }
  return request;
}

async function fill(request, placeholder, makeValue) {
  const inUrl = encodeURIComponent(placeholder);
  if (!request.url.includes(inUrl) && !request.body?.includes(placeholder)) return;
  const value = await makeValue(sender(request.headers.Authorization));
  request.url = request.url.replaceAll(inUrl, value);
  request.body &&= request.body.replaceAll(placeholder, value);
}

function sender(authorization = '') {
  return async (method, path, body) => {
    const response = await fetch(path, {
      method,
      // The read is strong, since the request before may have gone to another instance.
      headers: { authorization, 'content-type': 'application/json', 'cache-control': 'no-cache' },
      ...(body && { body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${method} ${path} was refused`, { cause: response });
    return response.json();
  };
}
