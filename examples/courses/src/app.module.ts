import { Module, StandardSchemaValidationPipe } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { BreakwaterModule } from 'nestjs-breakwater-core';
import { courseCache, courses, lessonCache, lessons } from './caches';
import { CoursesController } from './courses.controller';
import { CoursesService } from './courses.service';
import { pool } from './database';
import { env } from './env';
import { PrismaFilter } from './prisma.filter';

@Module({
  imports: [
    BreakwaterModule.forRoot({ pool, redis: { url: env('REDIS_URL') }, keyPrefix: 'courses' }),
    BreakwaterModule.forFeature([courses, lessons, courseCache, lessonCache]),
  ],
  controllers: [CoursesController],
  providers: [
    CoursesService,
    { provide: APP_PIPE, useValue: new StandardSchemaValidationPipe() },
    { provide: APP_FILTER, useClass: PrismaFilter },
  ],
})
export class AppModule {}
