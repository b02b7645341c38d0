// No fixed example can create or delete a product twice, and an example must not change a product
// of the shop. So the examples of writes hold placeholders, which get real values just before they
// are sent. Swagger UI shows the request with those values.

const SAMPLE = { sku: 'SAMPLE-KETTLE', name: 'Sample Kettle', price: '19.99', stock: 40 };

/** Creates the sample product, or puts it back as it was. */
async function resetSample(post) {
  const { items } = await post('/products/bulk', [SAMPLE]);
  return items[0];
}

const PLACEHOLDERS = {
  sampleId: async (post) => (await resetSample(post)).id,
  sampleSku: async (post) => (await resetSample(post)).sku,
  newSku: () => `SAMPLE-${crypto.getRandomValues(new Uint32Array(2)).join('-')}`,
  deductionId: async (post) => {
    const items = [{ productId: (await resetSample(post)).id, quantity: 1 }];
    return (await post('/deductions', { items })).id;
  },
};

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
  const value = await makeValue((path, body) => post(path, body, request.headers.Authorization));
  request.url = request.url.replaceAll(inUrl, value);
  request.body &&= request.body.replaceAll(placeholder, value);
}

async function post(path, body, authorization = '') {
  const response = await fetch(path, {
    method: 'POST',
    headers: { authorization, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`POST ${path} was refused`, { cause: response });
  return response.json();
}
