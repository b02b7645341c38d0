import { ConflictException, Injectable } from '@nestjs/common';
import { Cacheable } from 'nestjs-breakwater-core';
import { prisma } from './database';
import type { Booking, Course } from './generated/client';
import type { NewCourse } from './input';

/** The methods that write are plain Prisma code. Triggers record what they change. */
@Injectable()
export class CoursesService {
  /** One row. */
  @Cacheable()
  async findLesson(id: number) {
    return prisma.lesson.findUnique({ where: { id } });
  }

  /** A relation: the course with its lessons. */
  @Cacheable()
  async find(id: number) {
    return prisma.course.findUnique({
      where: { id },
      include: { lessons: { orderBy: { id: 'asc' } } },
    });
  }

  /** A list: the newest courses on a topic. */
  @Cacheable()
  list(topic: string): Promise<Course[]> {
    return prisma.course.findMany({ where: { topic }, orderBy: { id: 'desc' }, take: 20 });
  }

  /** A nested write. */
  create({ lessons, ...course }: NewCourse): Promise<Course> {
    return prisma.course.create({ data: { ...course, lessons: { create: lessons } } });
  }

  /** An interactive transaction. If it rolls back, nothing is reloaded. */
  book(courseId: number, student: string): Promise<Booking> {
    return prisma.$transaction(async (tx) => {
      const { seatsLeft } = await tx.course.update({
        where: { id: courseId },
        data: { seatsLeft: { decrement: 1 } },
      });
      if (seatsLeft < 0) throw new ConflictException('The course is full.');
      return tx.booking.create({ data: { courseId, student } });
    });
  }

  /** A cascade: PostgreSQL deletes the course's lessons and bookings. */
  remove(id: number): Promise<Course> {
    return prisma.course.delete({ where: { id } });
  }
}
