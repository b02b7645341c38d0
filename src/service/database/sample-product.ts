const STYLES = ['Harbour', 'Tidal', 'Granite', 'Coastal', 'Lantern', 'Driftwood', 'Northern'];
const MATERIALS = ['Canvas', 'Steel', 'Oak', 'Wool', 'Ceramic'];
const KINDS = [
  ['Backpack', 'bags'],
  ['Kettle', 'kitchen'],
  ['Stool', 'furniture'],
  ['Blanket', 'home'],
  ['Desk Lamp', 'lighting'],
  ['Planter', 'garden'],
  ['Toolbox', 'workshop'],
  ['Flask', 'outdoors'],
] as const;
const DETAILS =
  'It is made in small runs and checked piece by piece before it is packed. The finish stands up ' +
  'to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it ' +
  'with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold ' +
  'as a spare and can be changed at home with ordinary tools. It ships within two working days ' +
  'in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed ' +
  'against faults in materials and workmanship for five years.';

export const SAMPLE_COLUMNS = 'id, sku, name, description, category, price, stock, images';

/** The values of `SAMPLE_COLUMNS` for one id: always the same, and about 1 KB as JSON. */
export function sampleProduct(id: number): (string | number)[] {
  const [kind, category] = KINDS[id % KINDS.length]!;
  const name = `${STYLES[id % STYLES.length]} ${MATERIALS[id % MATERIALS.length]} ${kind}`;
  const images = ['front', 'side', 'detail'].map(
    (view) => `https://images.example.com/products/${id}/${view}.jpg`,
  );
  return [
    id,
    `BW-${String(id).padStart(8, '0')}`,
    name,
    `The ${name}, model ${id}. ${DETAILS}`,
    category,
    `${5 + ((id * 37) % 295)}.99`,
    100 + ((id * 53) % 900),
    JSON.stringify(images),
  ];
}
