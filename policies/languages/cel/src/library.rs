//! Calls the `cel` crate's functions and operators, with values that hold no unknown and no secret.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{
    CelBool, CelDouble, CelDuration, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, CelUInt,
};
use cel::common::value::Val;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, extensions};

use crate::datum::{Datum, Map, misfit};
use crate::stop::{Result, Stop, all_of};

static ENV: LazyLock<std::result::Result<Arc<Env>, DeclarationError>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for add in [extensions::strings, extensions::lists, extensions::sets, extensions::network] {
        env.add_extension(add)?;
    }
    Ok(Arc::new(env))
});

pub fn has_function(name: &str) -> bool {
    ENV.as_ref().is_ok_and(|env| env.function(name).is_some())
}

fn variable(at: usize) -> String {
    format!("a{at}")
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

/// A method's first operand is its target.
pub fn call(name: &str, is_method: bool, operands: &[Datum]) -> Result<Datum> {
    let mut variables = (0..operands.len()).map(|at| node(Expr::Ident(variable(at))));
    let target = is_method.then(|| variables.next().map(Box::new)).flatten();
    let call = CallExpr { func_name: name.to_owned(), target, args: variables.collect() };
    evaluate(name, &node(Expr::Call(call)), operands)
}

/// The type that a name such as `int` stands for.
pub fn type_named(name: &str) -> Option<Datum> {
    evaluate(name, &node(Expr::Ident(name.to_owned())), &[]).ok()
}

fn evaluate(name: &str, tree: &IdedExpr, operands: &[Datum]) -> Result<Datum> {
    let mut context = Context::with_env(ENV.clone().map_err(|error| Stop::error(name, error.to_string()))?);
    for (at, value) in all_of(operands.iter().map(to_library))?.into_iter().enumerate() {
        context.add_variable_as_val(variable(at), value);
    }
    match cel::Value::resolve_val(tree, &context) {
        Ok(value) => from_library(&*value),
        Err(ExecutionError::NoSuchOverload(_) | ExecutionError::UnsupportedBinaryOperator(..)) => {
            let words = format!("`{}` does not apply to", name.trim_matches(['_', '@']));
            Err(misfit(&words, &operands.iter().collect::<Vec<_>>()))
        }
        Err(ExecutionError::FunctionError { message, .. }) => Err(Stop::error(name, message)),
        Err(error) => Err(Stop::error(name, error.to_string())),
    }
}

fn to_library(datum: &Datum) -> Result<Box<dyn Val>> {
    Ok(match datum {
        Datum::Null => Box::new(CelNull),
        Datum::Bool(flag) => Box::new(CelBool::from(*flag)),
        Datum::Int(number) => Box::new(CelInt::from(*number)),
        Datum::UInt(number) => Box::new(CelUInt::from(*number)),
        Datum::Double(number) => Box::new(CelDouble::from(*number)),
        Datum::Decimal(_) => {
            let cause = "a number has too many digits to compute with. To round it, put double() around it";
            return Err(Stop::error("", cause));
        }
        Datum::Text(text) => Box::new(CelString::from(text.to_string())),
        Datum::List(items) => Box::new(CelList::from(all_of(items.iter().map(to_library))?)),
        Datum::Map(map) => {
            let entries = map.entries.iter().map(|(key, value)| {
                let key = CelMapKey::try_from(to_library(&key.datum())?);
                Ok((key.map_err(|error| Stop::error("", error.to_string()))?, to_library(value)?))
            });
            Box::new(CelMap::from(all_of(entries)?.into_iter().collect::<HashMap<_, _>>()))
        }
        Datum::Optional(inner) => Box::new(CelOptional::from(inner.as_deref().map(to_library).transpose()?)),
        Datum::Opaque(value) => value.clone_as_boxed(),
        Datum::Resource(_) => return Err(Stop::error("", "this needs a field of a resource, such as its `address`")),
        Datum::Hidden(hidden) => return Err(hidden.doubt.clone().into()),
    })
}

pub fn from_library(value: &(dyn Val + 'static)) -> Result<Datum> {
    Ok(if value.downcast_ref::<CelNull>().is_some() {
        Datum::Null
    } else if let Some(flag) = value.downcast_ref::<CelBool>() {
        Datum::Bool(*flag.inner())
    } else if let Some(number) = value.downcast_ref::<CelInt>() {
        Datum::Int(*number.inner())
    } else if let Some(number) = value.downcast_ref::<CelUInt>() {
        Datum::UInt(*number.inner())
    } else if let Some(number) = value.downcast_ref::<CelDouble>() {
        Datum::Double(*number.inner())
    } else if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().into()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        Datum::List(list.iter().map(|item| from_library(item.as_ref())).collect::<Result<_>>()?)
    } else if let Some(entries) = value.downcast_ref::<CelMap>() {
        let mut map = Map::default();
        for (key, value) in entries.iter() {
            map.insert(&from_library(key.inner())?, from_library(value.as_ref())?)?;
        }
        Datum::Map(Rc::new(map))
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        Datum::Optional(optional.option().map(from_library).transpose()?.map(Rc::new))
    } else if value.downcast_ref::<CelDuration>().is_some_and(|span| span.inner().num_nanoseconds().is_none()) {
        return Err(Stop::error("", "a duration is at most 292 years"));
    } else {
        Datum::Opaque(value.clone_as_boxed().into())
    })
}
