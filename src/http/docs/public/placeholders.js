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

export async function fillPlaceholders(request) {
  const { Authorization: authorization } = request.headers ?? {};
  // Sent as it is, the request gets the 401 that the reader needs to see.
  if (!authorization) return request;

  for (const [name, makeValue] of Object.entries(PLACEHOLDERS)) {
    const inBody = `{{${name}}}`;
    const inUrl = encodeURIComponent(inBody);
    if (!request.url.includes(inUrl) && !request.body?.includes(inBody)) continue;
    const value = await makeValue((path, body) => post(path, body, authorization));
    request.url = request.url.replaceAll(inUrl, value);
    request.body &&= request.body.replaceAll(inBody, value);
  }
  return request;
}

/** Swagger UI shows what this throws in place of a response. */
async function post(path, body, authorization) {
  const response = await fetch(path, {
    method: 'POST',
    headers: { authorization, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (response.ok) return answer;
  throw new Error(`The sample could not be prepared (${response.status}). ${answer.detail}`);
}
