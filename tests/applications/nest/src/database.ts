import { Injectable, Module } from "@nestjs/common";

/** Opens and closes in the hooks that an ORM's service uses. */
@Injectable()
export class Database {
  readonly url = process.env.DATABASE_URL;
  private open = false;

  onModuleInit() {
    this.open = true;
  }

  onModuleDestroy() {
    this.open = false;
  }

  read(month: string) {
    if (!this.open) throw new Error("the database is closed");
    return `Report for ${month}`;
  }
}

@Module({ providers: [Database], exports: [Database] })
export class DatabaseModule {}
