import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import com.google.gson.JsonElement;
import com.google.gson.JsonParseException;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.temporal.Temporal;
import java.time.temporal.TemporalAmount;
import java.util.ArrayList;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Turns the values of a JobDataMap into JSON and back. JSON does not tell an int from a long, so a class goes with it. */
final class JobValues {
  /** The JDK's classes that a value may have. Any other must be the application's own. */
  private static final Pattern VALUE_CLASS =
      Pattern.compile(
          "java\\.(lang\\.(String|Boolean|Character|Byte|Short|Integer|Long|Float|Double|Object)"
              + "|math\\.Big(Decimal|Integer)|sql\\.(Date|Time|Timestamp)|time\\.\\w+"
              + "|util\\.(Date|UUID|Locale|Vector|Hashtable|Properties|ArrayDeque|(concurrent\\.)?\\w*(List|Set|Map)"
              + "|concurrent\\.(TimeUnit|atomic\\.Atomic(Boolean|Integer|Long))))");

  /** The classes that `read` gives when it is told none, and the JDK's private classes of collections. */
  private static final Pattern IMPLIED =
      Pattern.compile("java\\.(lang\\.(String|Boolean|Integer)|util\\.(ArrayList|(Linked)?HashMap|.*\\$.*))");

  /** JavaScript would round a larger number, so it travels as text. */
  private static final long LARGEST_EXACT = (1L << 53) - 1;

  private static final JsonSerializer<Object> AS_TEXT = (value, type, context) -> new JsonPrimitive(value.toString());
  private static final JsonSerializer<Long> LONG =
      (value, type, context) ->
          -LARGEST_EXACT <= value && value <= LARGEST_EXACT ? new JsonPrimitive(value) : new JsonPrimitive(value.toString());
  private static final JsonSerializer<Date> DATE =
      (value, type, context) -> new JsonPrimitive(Instant.ofEpochMilli(value.getTime()).toString());

  private static final Gson GSON = gson();

  private JobValues() {}

  private static Gson gson() {
    var builder =
        new GsonBuilder()
            .serializeNulls()
            .setObjectToNumberStrategy(reader -> number(new BigDecimal(reader.nextString())))
            .registerTypeAdapter(Long.class, LONG)
            .registerTypeAdapter(long.class, LONG)
            .registerTypeAdapter(BigDecimal.class, AS_TEXT)
            .registerTypeAdapter(BigInteger.class, AS_TEXT)
            .registerTypeHierarchyAdapter(Date.class, DATE)
            .registerTypeHierarchyAdapter(Date.class, (JsonDeserializer<Object>) (json, type, context) -> time(json, type));
    for (Class<?> family : List.of(Temporal.class, TemporalAmount.class)) {
      builder.registerTypeHierarchyAdapter(family, AS_TEXT);
      builder.registerTypeHierarchyAdapter(family, (JsonDeserializer<Object>) (json, type, context) -> time(json, type));
    }
    return builder.create();
  }

  private static Object time(JsonElement json, Type type) {
    Class<?> target = (Class<?>) type;
    try {
      return Date.class.isAssignableFrom(target)
          ? target.getConstructor(long.class).newInstance(Instant.parse(json.getAsString()).toEpochMilli())
          : target.getMethod("parse", CharSequence.class).invoke(null, json.getAsString());
    } catch (ReflectiveOperationException failure) {
      throw new JsonParseException(json + " is not a " + target.getName(), failure);
    }
  }

  private static Number number(BigDecimal value) {
    if (value.scale() > 0 || value.toBigInteger().bitLength() > 63) return value.doubleValue();
    if (value.toBigInteger().bitLength() > 31) return value.longValue();
    return value.intValue();
  }

  /** The name of an array's innermost class, or of the class itself. Empty for an array of primitives. */
  static String elementName(String className) {
    return className.replaceAll("^\\[+(L(.*);|.)$", "$2");
  }

  static boolean isValueClass(String className) {
    String name = elementName(className);
    return name.isEmpty() || VALUE_CLASS.matcher(name).matches();
  }

  /** Null if `read` needs no class to give the value back. */
  static String classOf(Object value) {
    if (value == null) return null;
    String name = (value instanceof Enum<?> constant ? constant.getDeclaringClass() : value.getClass()).getName();
    if (!IMPLIED.matcher(name).matches()) return name;
    return value instanceof Set ? LinkedHashSet.class.getName() : null;
  }

  static JsonElement write(Object value) {
    return GSON.toJsonTree(value);
  }

  static Object read(JsonElement json, Type type) {
    return type == null || type == Object.class ? plain(json) : GSON.fromJson(json, type);
  }

  private static Object plain(JsonElement json) {
    if (json.isJsonArray()) {
      List<Object> list = new ArrayList<>();
      json.getAsJsonArray().forEach(item -> list.add(plain(item)));
      return list;
    }
    if (!json.isJsonObject()) return GSON.fromJson(json, Object.class);
    Map<String, Object> map = new LinkedHashMap<>();
    json.getAsJsonObject().entrySet().forEach(entry -> map.put(entry.getKey(), plain(entry.getValue())));
    return map;
  }
}
