import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.Transaction;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.types.Types;

/**
 * Iceberg's Java client takes steps such as "etl append ns.t", and prints how each went.
 * Arguments: the steps, separated by commas, then catalog properties as key=value.
 */
public final class TakeSteps {
  private static final Schema SCHEMA = new Schema(
      Types.NestedField.optional(1, "id", Types.LongType.get()),
      Types.NestedField.optional(2, "email", Types.StringType.get()));

  public static void main(String[] args) {
    Map<String, String> properties = new HashMap<>();
    for (String argument : List.of(args).subList(1, args.length)) {
      String[] pair = argument.split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    for (String step : args[0].split(",")) {
      String[] words = step.split(" ");
      properties.put("credential", words[0] + ":" + words[0] + "-secret");
      try (RESTCatalog catalog = new RESTCatalog()) {
        catalog.initialize("lake", properties);
        System.out.println("STEP " + take(catalog, words));
      } catch (Exception error) {
        System.out.println("STEP " + error.getClass().getSimpleName() + ": " + error.getMessage());
        error.printStackTrace(System.out);
      }
    }
    System.exit(0);
  }

  private static String take(RESTCatalog catalog, String[] words) throws IOException {
    TableIdentifier name = TableIdentifier.parse(words[2]);
    switch (words[1]) {
      case "create" -> catalog.createTable(name, SCHEMA);
      case "create-with-rows" -> {
        Transaction staged = catalog.buildTable(name, SCHEMA).createTransaction();
        append(staged.table());
        staged.commitTransaction();
      }
      case "append" -> append(catalog.loadTable(name));
      case "rename" -> catalog.renameTable(name, TableIdentifier.parse(words[3]));
      case "scan" -> {
        return scan(catalog.loadTable(name));
      }
      default -> throw new IllegalArgumentException("unknown step " + words[1]);
    }
    return "done";
  }

  private static void append(Table table) throws IOException {
    String file = table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet");
    DataWriter<Record> writer = Parquet.writeData(table.io().newOutputFile(file))
        .forTable(table)
        .createWriterFunc(GenericParquetWriter::create)
        .overwrite()
        .build();
    try (writer) {
      for (long id = 1; id <= 2; id++) {
        writer.write(GenericRecord.create(SCHEMA).copy("id", id, "email", id + "@example.com"));
      }
    }
    table.newAppend().appendFile(writer.toDataFile()).commit();
  }

  private static String scan(Table table) throws IOException {
    List<String> emails = new ArrayList<>();
    try (var rows = IcebergGenerics.read(table).build()) {
      rows.forEach(row -> emails.add((String) row.getField("email")));
    }
    emails.sort(null);
    return String.join(" ", emails);
  }
}
