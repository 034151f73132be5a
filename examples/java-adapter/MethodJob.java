import com.google.gson.JsonArray;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import org.quartz.Job;
import org.quartz.JobExecutionContext;
import org.quartz.JobExecutionException;

/** Calls a bean's method or a static one, as Spring's MethodInvokingJobDetailFactoryBean and <task:scheduled> do. */
final class MethodJob implements Job {
  private final Object target;
  private final Method method;
  private final Object[] arguments;

  MethodJob(QuartzAdapter adapter, QuartzRun.Request request) throws ReflectiveOperationException {
    target = request.bean == null ? null : adapter.beans.apply(request.bean);
    Class<?> type = target == null ? adapter.ownClass(request.className) : target.getClass();
    // Spring may have wrapped the bean in a proxy that has only its interfaces.
    if (Arrays.stream(type.getInterfaces()).noneMatch(each -> adapter.owns(each.getName()))) adapter.ownClass(type.getName());
    JsonArray given = request.data.has("arguments") ? request.data.getAsJsonArray("arguments") : new JsonArray();
    List<Method> fitting =
        Arrays.stream(type.getMethods())
            .filter(each -> each.getName().equals(request.method) && each.getParameterCount() == given.size())
            .filter(each -> !each.isBridge() && each.getDeclaringClass() != Object.class)
            .filter(each -> target != null || Modifier.isStatic(each.getModifiers()))
            .toList();
    if (fitting.size() != 1) {
      throw new NoSuchMethodException(
          "%s has %d public methods %s with %d parameters, and needs exactly one"
              .formatted(type.getName(), fitting.size(), request.method, given.size()));
    }
    method = fitting.get(0);
    method.trySetAccessible();
    arguments = new Object[given.size()];
    Arrays.setAll(arguments, i -> JobValues.read(given.get(i), method.getGenericParameterTypes()[i]));
  }

  @Override
  public void execute(JobExecutionContext context) throws JobExecutionException {
    try {
      context.setResult(method.invoke(target, arguments));
    } catch (InvocationTargetException wrapper) {
      if (wrapper.getCause() instanceof JobExecutionException own) throw own;
      if (wrapper.getCause() instanceof RuntimeException unchecked) throw unchecked;
      throw new JobExecutionException(wrapper.getCause());
    } catch (IllegalAccessException failure) {
      throw new JobExecutionException(failure);
    }
  }
}
