import java.io.File;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.catalog.TableQueryAuthResult;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.options.Options;
import org.apache.paimon.rest.RESTApi;
import org.apache.paimon.rest.exceptions.RESTException;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeRoot;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.IteratorRecordReader;

/** Asks for each token's rules with Paimon's client, and applies them to rows with Paimon's own code. */
public class PaimonRead {
  private static final DateTimeFormatter MICROS = DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSSSSS");

  /** Takes the file of the job, and the file for its results. */
  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    JsonNode job = json.readTree(new File(args[0]));
    RowType rowType = rowTypeOf(job.get("columns"));
    List<Object> results = new ArrayList<>();
    for (JsonNode token : job.get("tokens")) {
      try {
        results.add(read(job, token.asText(), rowType));
      } catch (RESTException error) {
        results.add(error.getClass().getSimpleName() + ": " + error.getMessage());
      }
    }
    json.writeValue(new File(args[1]), results);
  }

  private static List<Object> read(JsonNode job, String token, RowType rowType) throws Exception {
    var options = Map.of("uri", job.get("url").asText(), "token.provider", "bear", "token", token);
    var table = Identifier.create(job.get("namespace").asText(), job.get("table").asText());
    var answer = new RESTApi(Options.fromMap(options)).authTableQuery(table, null);
    var rules = new TableQueryAuthResult(answer.filter(), answer.columnMasking());
    rules.validateAgainstSchema(rowType, null);

    List<InternalRow> rows = new ArrayList<>();
    for (JsonNode row : job.get("rows")) rows.add((InternalRow) parse(rowType, row));
    List<Object> shown = new ArrayList<>();
    rules.doAuth(new IteratorRecordReader<>(rows.iterator()), rowType).forEachRemaining(row -> shown.add(spell(rowType, row)));
    return shown;
  }

  private static RowType rowTypeOf(JsonNode columns) {
    List<DataField> fields = new ArrayList<>();
    for (JsonNode column : columns) {
      JsonNode iceberg = column.get("type");
      DataType type = iceberg.isTextual() ? typeOf(iceberg.asText()) : rowTypeOf(iceberg.get("fields"));
      fields.add(new DataField(column.get("id").asInt(), column.get("name").asText(), type.copy(!column.get("required").asBoolean())));
    }
    return new RowType(fields);
  }

  private static DataType typeOf(String iceberg) {
    return switch (iceberg) {
      case "string" -> DataTypes.STRING();
      case "int" -> DataTypes.INT();
      case "long" -> DataTypes.BIGINT();
      case "float" -> DataTypes.FLOAT();
      case "double" -> DataTypes.DOUBLE();
      case "decimal(20, 2)" -> DataTypes.DECIMAL(20, 2);
      case "boolean" -> DataTypes.BOOLEAN();
      case "date" -> DataTypes.DATE();
      case "timestamp" -> DataTypes.TIMESTAMP(6);
      case "timestamptz" -> DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(6);
      default -> throw new IllegalArgumentException("No Paimon type for " + iceberg);
    };
  }

  private static Object parse(DataType type, JsonNode value) {
    if (value.isNull()) return null;
    String text = value.asText();
    return switch (type.getTypeRoot()) {
      case ROW -> GenericRow.of(((RowType) type).getFields().stream().map(f -> parse(f.type(), value.get(f.name()))).toArray());
      case VARCHAR -> BinaryString.fromString(text);
      case INTEGER -> Integer.valueOf(text);
      case BIGINT -> Long.valueOf(text);
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> Decimal.fromBigDecimal(new BigDecimal(text), 20, 2);
      case BOOLEAN -> Boolean.valueOf(text);
      case DATE -> Integer.valueOf((int) LocalDate.parse(text).toEpochDay());
      default -> Timestamp.fromLocalDateTime(LocalDateTime.parse(text.replace("Z", "")));
    };
  }

  private static Object spell(DataType type, Object value) {
    if (value == null) return null;
    if (type instanceof RowType rowType) {
      Map<String, Object> texts = new LinkedHashMap<>();
      for (DataField field : rowType.getFields()) {
        var getter = InternalRow.createFieldGetter(field.type().nullable(), texts.size());
        texts.put(field.name(), spell(field.type(), getter.getFieldOrNull((InternalRow) value)));
      }
      return texts;
    }
    if (type.is(DataTypeRoot.DATE)) return LocalDate.ofEpochDay((Integer) value).toString();
    if (!(value instanceof Timestamp time)) return value.toString();
    return MICROS.format(time.toLocalDateTime()) + (type.is(DataTypeRoot.TIMESTAMP_WITH_LOCAL_TIME_ZONE) ? "Z" : "");
  }
}
