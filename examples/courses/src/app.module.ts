import { Module, StandardSchemaValidationPipe } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { BreakwaterModule } from 'nestjs-breakwater-core';
import { CoursesController } from './courses.controller';
import { CoursesService } from './courses.service';
import { pool } from './database';
import { PrismaFilter } from './prisma.filter';

@Module({
  imports: [BreakwaterModule.forRoot({ pool })],
  controllers: [CoursesController],
  providers: [
    CoursesService,
    { provide: APP_PIPE, useValue: new StandardSchemaValidationPipe() },
    { provide: APP_FILTER, useClass: PrismaFilter },
  ],
})
export class AppModule {}
