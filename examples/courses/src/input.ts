import { z } from 'zod';

export const text = z
  .string()
  .trim()
  .min(1)
  .max(200)
  .refine((value) => !value.includes('\0'), 'PostgreSQL cannot store a NUL character');

export const newCourse = z.object({
  title: text,
  topic: text,
  seatsLeft: z.int32().min(0),
  lessons: z.array(z.object({ title: text })).max(100),
});

export type NewCourse = z.infer<typeof newCourse>;
