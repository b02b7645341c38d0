// The size and the traffic of the site Lobsters in March 2018, as its operators published them and
// the load generator `trawler` (Jon Gjengset) records them. The rarest bins are merged.
import type { DataSource } from 'typeorm';
import { idsFrom, seededRandom } from '../breakwater.js';
import type { ActionName } from './actions.js';
import { Comment, Story, Tag, User } from './entities.js';
import type { PageName } from './pages.js';

/** For each rounded number of votes or comments, how many rows have it. */
type Histogram = Record<number, number>;

// prettier-ignore
const VOTES_PER_STORY: Histogram = { 2: 16_724, 10: 16_393, 20: 4601, 30: 1707, 40: 680, 50: 281, 60: 128, 70: 60, 80: 35, 90: 16, 120: 22, 250: 3 };
// prettier-ignore
const COMMENTS_PER_STORY: Histogram = { 1: 33_974, 10: 4831, 20: 1029, 30: 401, 40: 193, 50: 103, 60: 50, 70: 24, 80: 18, 90: 10, 120: 17 };
// prettier-ignore
const VOTES_PER_COMMENT: Histogram = { 2: 89_907, 10: 27_614, 20: 2825, 30: 637, 40: 177, 50: 61, 60: 29, 85: 20 };
// prettier-ignore
const VOTES_PER_USER: Histogram = { 25: 4439, 100: 562, 200: 206, 300: 131, 400: 92, 600: 133, 1000: 116, 1500: 39, 2500: 34, 4000: 25, 7000: 15, 13_000: 5 };

/** In percent. */
const VIEWS: Record<PageName, number> = {
  story: 55.8,
  front: 30.1,
  user: 6.7,
  comments: 4.7,
  recent: 1,
};
const ACTIONS: Record<ActionName, number> = {
  voteOnComment: 0.68,
  voteOnStory: 0.5,
  comment: 0.39,
  logIn: 0.09,
  submit: 0.05,
};

const TAGS = 80;
const ROWS_PER_INSERT = 2000;

export interface Visit {
  method: 'GET' | 'POST';
  path: string;
}

/** Draws ids in proportion to their weights. */
class Popularity {
  private readonly sums: number[];

  constructor(readonly weights: number[]) {
    let sum = 0;
    this.sums = weights.map((weight) => (sum += weight));
  }

  /** The popular rows are spread evenly over the ids. */
  static of(histogram: Histogram): Popularity {
    const random = seededRandom(1);
    const rows = Object.entries(histogram).flatMap(([weight, count]) =>
      Array.from({ length: count }, () => ({ weight: Number(weight), place: random() })),
    );
    return new Popularity(rows.sort((a, b) => a.place - b.place).map(({ weight }) => weight));
  }

  get ids(): number[] {
    return idsFrom(1, this.weights.length);
  }

  draw(random: () => number): number {
    const target = random() * this.sums.at(-1)!;
    let [low, high] = [0, this.sums.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.sums[middle]! > target) high = middle;
      else low = middle + 1;
    }
    return low + 1;
  }
}

const stories = Popularity.of(VOTES_PER_STORY);
const discussions = Popularity.of(COMMENTS_PER_STORY);
const comments = Popularity.of(VOTES_PER_COMMENT);
const users = Popularity.of(VOTES_PER_USER);

export const pathOf = (page: string, id: number | string = 0): string =>
  `/pages/${page}/${id || 0}`;

export const EVERY_PAGE = [
  ...stories.ids.map((id) => pathOf('story', id)),
  ...users.ids.map((id) => pathOf('user', id)),
];

/** An endless series of requests, the same for the same seed. */
export function visits(seed: number): () => Visit {
  const random = seededRandom(seed);
  const names = Object.keys({ ...VIEWS, ...ACTIONS }) as (PageName | ActionName)[];
  const mix = new Popularity(Object.values({ ...VIEWS, ...ACTIONS }));
  const subjects: Partial<Record<PageName | ActionName, Popularity>> = {
    story: stories,
    user: users,
    voteOnStory: stories,
    voteOnComment: comments,
    comment: discussions,
  };
  let topHotness = stories.weights.length;
  return () => {
    const name = names[mix.draw(random) - 1]!;
    const subject = name === 'submit' ? ++topHotness : (subjects[name]?.draw(random) ?? 0);
    if (name in VIEWS) return { method: 'GET', path: pathOf(name, subject) };
    return { method: 'POST', path: `/actions/${name}/${users.draw(random)}/${subject}` };
  };
}

export async function seed(dataSource: DataSource): Promise<void> {
  const random = seededRandom(2);
  const hour = (count: number): Date => new Date(Date.UTC(2022, 0, 1) + count * 3_600_000);
  const words = (count: number): string => 'what a thing to say '.repeat(1 + count * random());
  const commentRows = comments.ids.map((id) => ({
    body: words(30),
    score: comments.weights[id - 1],
    createdAt: hour(id / 3),
    authorId: users.draw(random),
    storyId: discussions.draw(random),
  }));
  const counts = new Map<number, number>();
  for (const { storyId } of commentRows) counts.set(storyId, (counts.get(storyId) ?? 0) + 1);

  async function insert(table: string | (new () => object), rows: object[]): Promise<void> {
    for (let at = 0; at < rows.length; at += ROWS_PER_INSERT) {
      const values = rows.slice(at, at + ROWS_PER_INSERT);
      const builder = dataSource.createQueryBuilder().insert().into(table).values(values);
      await builder.updateEntity(false).execute();
    }
  }
  await insert(
    Tag,
    idsFrom(1, TAGS).map((id) => ({ name: `topic${id}` })),
  );
  await insert(
    User,
    users.ids.map((id) => ({
      name: `member${id}`,
      about: words(10),
      karma: users.weights[id - 1],
      joinedAt: hour(id),
    })),
  );
  await insert(
    Story,
    stories.ids.map((id) => ({
      title: `Story ${id}: ${words(3)}`,
      url: `https://example.com/articles/${id}`,
      score: stories.weights[id - 1],
      hotness: id,
      commentCount: counts.get(id) ?? 0,
      createdAt: hour(id),
      authorId: users.draw(random),
    })),
  );
  await insert(Comment, commentRows);
  await insert(
    'story_tags',
    stories.ids.flatMap((storiesId) =>
      idsFrom(1 + (storiesId % (TAGS - 1)), 1 + (storiesId % 2)).map((tagsId) => ({
        storiesId,
        tagsId,
      })),
    ),
  );
  const isMysql = dataSource.options.type === 'mysql';
  await dataSource.query(isMysql ? 'ANALYZE TABLE users, stories, comments' : 'ANALYZE');
}
