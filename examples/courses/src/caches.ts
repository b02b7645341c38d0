import { defineCache, keys, watch } from 'nestjs-breakwater-core';
import { prisma } from './database';
import type { Course, Lesson } from './generated/client';

// Tables and columns are named as PostgreSQL knows them.
export const courses = watch<Course, 'id' | 'topic'>('Course', { by: ['id', 'topic'] });
export const lessons = watch<Lesson, 'id' | 'courseId'>('Lesson', { by: ['id', 'courseId'] });

/** One row. Misses that arrive together share one query. */
export const lessonCache = defineCache({
  name: 'lesson',
  key: keys.integer,
  load: async (ids) => {
    const found = await prisma.lesson.findMany({ where: { id: { in: ids } } });
    return new Map(found.map((lesson) => [lesson.id, lesson]));
  },
  dependsOn: (id) => [lessons.where({ id })],
});

/** A relation: the course with its lessons. */
export const courseCache = defineCache({
  name: 'course',
  key: keys.integer,
  loadOne: (id) =>
    prisma.course.findUnique({ where: { id }, include: { lessons: { orderBy: { id: 'asc' } } } }),
  dependsOn: (id) => [courses.where({ id }), lessons.where({ courseId: id })],
});
